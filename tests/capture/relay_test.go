package capture_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/capture"
	"tikv-sidecar/tests/harness/wire"
)

// bareClient neither retries nor waits for a connection, so it shows what the path itself does.
func (e *env) bareClient() *wire.Client {
	client := wire.New(e.pd[0], e.cluster.ID)
	e.t.Cleanup(client.Close)
	return client
}

// stopPDAndSettle returns once the path has noticed, so that the next call is not sent into a
// connection that has just been reset.
func (e *env) stopPDAndSettle() {
	e.cluster.StopPD()
	bare := e.bareClient()
	e.Error(errorOf(etcdserverpb.NewKVClient(bare.PDConn).Range(clientv3.WithRequireLeader(e.ctx), &etcdserverpb.RangeRequest{Key: []byte("key")})))
	time.Sleep(200 * time.Millisecond)
}

func TestUnsentCallsWaitForPDWithinTheirDeadline(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		client := e.dial()
		e.stopPDAndSettle()
		var patient errgroup.Group
		patient.Go(func() error { return errorOf(client.Grant(e.ctx, longTTL)) })
		patient.Go(func() error { return errorOf(client.Get(e.ctx, "put")) })
		patient.Go(func() error { return errorOf(client.Put(e.ctx, "put", "")) })
		patient.Go(func() error { return errorOf(client.Txn(e.ctx).Then(clientv3.OpPut("txn", "")).Commit()) })
		patient.Go(func() error { return errorOf(client.MemberList(e.ctx)) })
		// Together these outlast the 2.5 s in which a client would use up its retries.
		for range 7 {
			err := e.impatiently(func(ctx context.Context) error { return errorOf(client.Put(ctx, "abandoned", "")) })
			e.Regexp("(?i)deadline", err)
		}
		e.NoError(e.cluster.StartPD())
		e.NoError(patient.Wait())
		e.Equal(1, e.calls("LeaseGrant"))
		e.Equal(1, e.calls("Txn"))
		e.Equal(1, e.calls("Put"), "an abandoned call is never sent")
	})
}

// A call that was held would end with its deadline, and not as unavailable.
func TestCallsThatNeedALeaderFailWhilePDIsAway(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		e.cluster.StopPD()
		bare, needsLeader := e.bareClient(), clientv3.WithRequireLeader(e.ctx)
		for name, err := range map[string]error{
			"Range":          errorOf(etcdserverpb.NewKVClient(bare.PDConn).Range(needsLeader, &etcdserverpb.RangeRequest{Key: []byte("key")})),
			"LeaseKeepAlive": renewOnce(needsLeader, bare, 1),
			"GetRegion":      errorOf(bare.PD.GetRegion(e.ctx, &pdpb.GetRegionRequest{Header: bare.Header})),
			"GetGCSafePoint": errorOf(bare.PD.GetGCSafePoint(e.ctx, &pdpb.GetGCSafePointRequest{Header: bare.Header})),
		} {
			e.Equal(codes.Unavailable, status.Code(err), "%s: %v", name, err)
		}
	})
}

func renewOnce(ctx context.Context, bare *wire.Client, lease clientv3.LeaseID) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := etcdserverpb.NewLeaseClient(bare.PDConn).LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(lease)})
	return errorOf(stream.Recv())
}

func TestWriteInDoubtIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		client := e.dial()
		for method, write := range map[string]clientv3.Op{
			"Put":         clientv3.OpPut("put", ""),
			"Txn":         clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpPut("txn", "")}, nil),
			"DeleteRange": clientv3.OpDelete("absent"),
		} {
			e.cluster.LoseNextEtcdReply(method)
			e.Equal(codes.Unavailable, status.Code(errorOf(client.Do(e.ctx, write))), method)
			e.NoError(errorOf(client.Get(e.ctx, "put")))
		}
		e.cluster.StopPD()
		e.NoError(e.cluster.StartPD())
		e.NoError(errorOf(client.Get(e.ctx, "put")))
		for _, method := range []string{"Put", "Txn", "DeleteRange"} {
			e.Equal(1, e.calls(method), method)
		}
	})
}

func TestEtcdsErrorsKeepTheirText(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		const unknownLease = 12345
		client, info := e.dial(), capture.Info{Address: sharedAddress}
		e.Equal(rpctypes.ErrLeaseNotFound, errorOf(client.Revoke(e.ctx, unknownLease)))
		e.Equal(rpctypes.ErrLeaseNotFound, errorOf(client.KeepAliveOnce(e.ctx, unknownLease)))
		e.Equal(rpctypes.ErrLeaseNotFound, errorOf(client.Put(e.ctx, capture.FlatLayout.CaptureKey("id"), info.String(), clientv3.WithLease(unknownLease))))
		e.Equal(rpctypes.ErrFutureRev, errorOf(client.Get(e.ctx, "key", clientv3.WithRev(1000))))
	})
}

func TestWatchResumesWithNoLostEvent(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		watcher := e.watch()
		outages := []func(){e.cluster.StopPD, e.cluster.PDMembers()[0].Stop, e.cluster.StopPD}
		if e.sidecar != nil {
			outages = append(outages, e.restartSidecar)
		}
		for _, outage := range outages {
			e.writeSome()
			outage()
			e.NoError(e.cluster.StartPD())
			e.writeSome()
			e.NoError(errorOf(watcher.CatchUp(e.ctx)))
		}
	})
}

// writeSome makes revisions directly. A Put can fail on a connection that has just been reset.
func (e *env) writeSome() {
	for i := range 20 {
		e.waitUntil("a Put succeeds", func() bool { return errorOf(e.etcd.Put(e.ctx, fmt.Sprint("key", i), "")) == nil })
	}
}

func TestWatchAnswersAProgressRequest(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		client := e.dial()
		responses := client.Watch(e.ctx, "quiet", clientv3.WithCreatedNotify())
		e.True((<-responses).Created)
		e.NoError(client.RequestProgress(e.ctx))
		progress := <-responses
		e.True(progress.IsProgressNotify())
	})
}

func TestNoKeepaliveIsInventedOrQueued(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		const renewals = 3
		entry := e.register(e.dial(), capture.FlatLayout, shortTTL)
		bare, needsLeader := e.bareClient(), clientv3.WithRequireLeader(e.ctx)
		stream, err := etcdserverpb.NewLeaseClient(bare.PDConn).LeaseKeepAlive(needsLeader)
		e.NoError(err)
		renew := func() error {
			stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(entry.Lease)})
			return errorOf(stream.Recv())
		}
		for range renewals {
			e.NoError(renew())
		}

		e.cluster.StopPD()
		e.Equal(codes.Unavailable, status.Code(renew()))
		e.Error(renewOnce(needsLeader, bare, entry.Lease))
		e.NoError(e.cluster.StartPD())
		e.waitUntil("the lease has expired", func() bool { return len(e.history().Latest().Entries) == 0 })
		e.Equal(renewals, e.calls("LeaseKeepAlive"))
	})
}
