package cdc

import (
	"fmt"
	"testing"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/tikv/client-go/v2/txnkv/transaction"
	"google.golang.org/grpc/codes"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
)

func TestEveryKindOfCommitArrivesByScanAndLive(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		app, err := clients.NewTxn(e.cluster.PDAddrs())
		e.NoError(err)
		defer app.Close()
		var committed []Change
		commitEachKind := func() {
			for kind, k := range []struct {
				regions                      int
				async, onePhase, pessimistic bool
			}{{regions: 3}, {regions: 3, async: true}, {regions: 1, onePhase: true}, {regions: 2, pessimistic: true}} {
				txn, err := app.Begin()
				e.NoError(err)
				txn.SetEnableAsyncCommit(k.async)
				txn.SetEnable1PC(k.onePhase)
				txn.SetPessimistic(k.pessimistic)
				first := len(committed)
				for region := range k.regions {
					written, deleted := cluster.Key(region, fmt.Sprint("put", first)), cluster.Key(region, fmt.Sprint("delete", first))
					e.NoError(txn.Set(written, fmt.Append(nil, kind)))
					e.NoError(txn.Delete(deleted))
					committed = append(committed, Change{Key: string(written), Value: fmt.Sprint(kind)}, Change{Key: string(deleted)})
				}
				e.NoError(txn.Commit(e.ctx))
				for i := first; i < len(committed); i++ {
					committed[i].CommitTS = transaction.TxnProbe{KVTxn: txn}.GetCommitTS()
				}
			}
		}
		e.commit(key, []byte("before the start"))
		startTS := e.cluster.Now()
		commitEachKind()
		client := e.startClient(model, startTS)
		commitEachKind()
		e.NoError(client.WaitResolved(e.ctx, e.cluster.Now()))
		e.requireIntact(client.audit(committed))
		e.Zero(client.Counts())
		e.requireMoved(0)
	})
}

func TestNothingIsLostWhileRegionsMoveAndSplit(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		for i := range 6 {
			region := e.cluster.RegionOf(cluster.Key(i, "row"))
			e.NoError(e.cluster.TransferLeader(region.Meta.Id, region.Meta.Peers[1].StoreId))
			e.NoError(e.cluster.Split(cluster.Key(i+6, "row")))
			e.NoError(r.WaitResolved(e.ctx, e.cluster.Now()))
		}
		r.requireComplete()
		e.GreaterOrEqual(r.Counts().RegionErrors, 12)
		e.requireMoved(0)
	})
}

func TestTodaysClientFallsBackOnAnOldStore(t *testing.T) {
	onBothPaths(t, cluster.Config{StoreVersion: "6.5.0"}, func(e *env) {
		e.replicate(Current).requireComplete()
		e.Equal("EventFeed", e.ill().Feeds()[0].Method)
	})
}

func TestALockHoldsBackTheResolvedTS(t *testing.T) {
	onBothPaths(t, cluster.Config{}, func(e *env) {
		regions := e.ill().LedRegions()
		f := e.openFeed(illStore, multiplexing).subscribe(1, regions...)
		write, err := e.cluster.Prewrite(key, []byte("value"))
		e.NoError(err)
		e.Equal(cdcpb.Event_PREWRITE, f.nextRow().Type)
		f.waitResolved(regions[1], e.cluster.Now())
		f.waitResolved(regions[1], e.cluster.Now())
		held := f.resolved[regions[0].Meta.Id]

		commitTS, err := write.Commit()
		e.NoError(err)
		e.Equal(commitTS, f.nextRow().CommitTs)
		e.Equal(held, f.resolved[regions[0].Meta.Id])
		f.waitResolved(regions[0], commitTS)
	})
}

func TestAStoresOwnErrorsArriveUnchanged(t *testing.T) {
	onBothPaths(t, cluster.Config{}, func(e *env) {
		regions := e.ill().LedRegions()
		f := e.openFeed(illStore, multiplexing).subscribe(7, regions...)

		e.NoError(e.cluster.TransferLeader(regions[0].Meta.Id, 3))
		moved := f.next()
		e.Equal(uint64(7), moved.RequestId)
		e.Equal(regions[0].PeerOn(3), moved.GetError().GetNotLeader().GetLeader())

		e.NoError(e.cluster.Split(cluster.Key(5, "middle")))
		e.Len(f.next().GetError().GetEpochNotMatch().GetCurrentRegions(), 2)

		f.register(e.cluster.RegionOf(cluster.Key(1, "elsewhere")), 7)
		e.NotNil(f.next().GetError().GetRegionNotFound())

		f.register(regions[2], 7)
		e.NotNil(f.next().GetError().GetDuplicateRequest())

		stranger := f.request(regions[3], 8)
		stranger.Header.ClusterId++
		f.send(stranger)
		e.NotNil(f.next().GetError().GetClusterIdMismatch())

		f.waitResolved(regions[3], e.cluster.Now())
		e.Equal(len(regions)+3, e.cluster.CountRegistrations())
		e.requireMoved(0)
	})
}

func TestEachFeedHasItsOwnUpstreamWithItsMethodAndMetadata(t *testing.T) {
	onBothPaths(t, cluster.Config{}, func(e *env) {
		store, _ := e.dialStore(illStore)
		for _, d := range []dialect{multiplexing, legacy, legacy} {
			f, err := e.openFeedOn(store, d)
			e.NoError(err)
			f.subscribe(1, e.cluster.RegionOf(key))
		}
		var seen []string
		for _, f := range e.ill().Feeds() {
			seen = append(seen, fmt.Sprint(f.Method, " ", f.ClientVersion, " ", f.Features))
		}
		e.ElementsMatch([]string{"EventFeedV2 8.5.0 stream-multiplexing", "EventFeed 5.2.1 ", "EventFeed 5.2.1 "}, seen)
	})
}

func TestAHalfCloseEndsAFeedWithOK(t *testing.T) {
	onBothPaths(t, cluster.Config{}, func(e *env) {
		f := e.openFeed(illStore, multiplexing).subscribe(1, e.ill().LedRegions()...)
		e.NoError(f.stream.CloseSend())
		e.Equal(codes.OK, f.waitEnd())
		e.waitUntil("the store has no feed", func() bool { return len(e.ill().Feeds()) == 0 })
	})
}

func TestAFeedThatTheStoreEndsCleanlyDoesNotStrandTheClient(t *testing.T) {
	t.Parallel()
	for _, code := range []codes.Code{codes.OK, codes.Canceled} {
		t.Run(code.String(), func(t *testing.T) {
			onBothPaths(t, cluster.Config{}, func(e *env) {
				r := e.replicate(Current)
				e.ill().EndFeeds(code)
				if e.isDirect() {
					e.waitUntil("the client is stranded", func() bool { return len(r.Violations()) > 0 })
					return
				}
				r.requireComplete()
			})
		})
	}
}

func TestTheSidecarListsTheSubscriptionsThatAreAlive(t *testing.T) {
	e := newEnv(t, cluster.Config{}).throughSidecar()
	requireListed := func(subscriptions int) {
		t.Helper()
		want := harness.Feed{Store: illStore, Method: "EventFeedV2", ClientVersion: "8.5.0", Subscriptions: subscriptions}
		e.waitUntil(fmt.Sprintf("only %+v is listed", want), func() bool {
			feeds, err := e.sidecar.Feeds()
			e.NoError(err)
			return len(feeds) == 1 && feeds[0] == want && e.metric("subscriptions") == subscriptions
		})
	}
	regions := e.ill().LedRegions()
	f := e.openFeed(illStore, multiplexing).subscribe(1, regions...).subscribe(2, regions...)
	requireListed(8)

	f.send(&cdcpb.ChangeDataRequest{RequestId: 2, Request: &cdcpb.ChangeDataRequest_Deregister_{Deregister: &cdcpb.ChangeDataRequest_Deregister{}}})
	requireListed(4)

	e.NoError(e.cluster.TransferLeader(regions[0].Meta.Id, 2))
	requireListed(3)

	// Some releases deregister with the request id alone, which a store takes for region 0.
	f.send(&cdcpb.ChangeDataRequest{RequestId: 9})
	for f.next().RequestId != 9 {
	}
	requireListed(3)

	f.close()
	e.waitUntil("no feed is listed", func() bool {
		feeds, err := e.sidecar.Feeds()
		e.NoError(err)
		return len(feeds) == 0 && e.metric("subscriptions") == 0
	})
}
