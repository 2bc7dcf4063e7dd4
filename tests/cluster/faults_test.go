package cluster_test

import (
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc/metadata"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func TestHalfDeadStoreSaysBusyBeforeNotLeader(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	f.Nil(f.send(f.write(1)))
	f.Store(1).MoveLeaders()
	busy := f.send(f.read(1)).GetServerIsBusy()
	f.NotNil(busy)
	f.Zero(busy.EstimatedWaitMs)
	f.NotNil(f.send(f.write(1)).GetNotLeader().GetLeader())
}

func TestHungReadIsOvertakenAndAnsweredAfterHealing(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsHang})
	stream, err := tikvpb.NewTikvClient(f.wire.Conn(f.Store(1).Addr())).BatchCommands(f.ctx)
	f.NoError(err)
	batch := &tikvpb.BatchCommandsRequest{RequestIds: []uint64{1, 2}}
	for _, request := range []*tikvrpc.Request{f.read(1), f.write(1)} {
		tikvrpc.AttachContext(request, request.Context)
		batch.Requests = append(batch.Requests, request.ToBatchCommandsRequest())
	}
	f.NoError(stream.Send(batch))
	for _, want := range []uint64{2, 1} {
		reply, err := stream.Recv()
		f.NoError(err)
		f.Equal([]uint64{want}, reply.RequestIds)
		f.NoError(f.Store(1).Heal())
	}
}

func TestSilentStoreLosesItsLeadersAndLaterResumes(t *testing.T) {
	f := start(t, quickElections)
	f.Nil(f.send(f.read(1)))
	f.Store(1).SetFaults(cluster.Faults{Silent: true})
	f.requireNoAnswer(f.read(1))
	f.waitUntil("PD names a new leader", func() bool { return f.leaderAtPD() != 1 })
	f.NoError(f.Store(1).Heal())
	f.NotNil(f.send(f.read(1)).GetNotLeader())
}

func TestStoreBehindACutLinkLeadsAndIsReachedByForwarding(t *testing.T) {
	f := start(t, quickElections)
	f.Store(1).SetFaults(cluster.Faults{LinkCut: true})
	f.requireNoAnswer(f.write(1))
	ctx := metadata.AppendToOutgoingContext(f.ctx, "tikv-forwarded-host", f.Store(1).Addr())
	for _, transport := range wire.Transports {
		_, err := f.wire.Send(ctx, f.Store(2).Addr(), transport, f.write(1))
		f.NoError(err)
	}
	f.Equal(len(wire.Transports), f.TimesApplied("RawPut", key))
}

func TestSlowStoreAppliesAWriteWhoseCallerHasLeft(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{Delay: 200 * time.Millisecond})
	go f.try(f.ctx, f.write(1))
	f.waitUntil("the write has arrived", func() bool { return f.CountRequests(cluster.Requests{Command: "RawPut"}) == 1 })
	f.wire.Close()
	f.waitUntil("the write is applied", func() bool { return f.TimesApplied("RawPut", key) == 1 })
}

func TestBusyCarriesAnEstimateOnlyAboveTheCallersThreshold(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{EstimatedWait: 20 * time.Millisecond})
	read := f.read(1)
	f.Nil(f.send(read))
	read.BusyThresholdMs = 5
	f.EqualValues(20, f.send(read).GetServerIsBusy().GetEstimatedWaitMs())
}

func TestResourceControlRejectsOneGroup(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{RejectedGroup: "reports"})
	for _, request := range []*tikvrpc.Request{f.read(1), f.write(1)} {
		f.Nil(f.send(request))
		request.ResourceControlContext = &kvrpcpb.ResourceControlContext{ResourceGroupName: "reports"}
		f.NotNil(f.send(request).GetServerIsBusy())
	}
}

func TestOverloadedStoreServesSomeReadsAndRefusesTheRest(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{ReadsPerSecond: 5})
	for range 200 {
		go f.try(f.ctx, f.read(1))
	}
	for _, outcome := range []cluster.Outcome{cluster.Busy, cluster.Served} {
		f.waitUntil("a read is "+string(outcome), func() bool { return f.CountRequests(cluster.Requests{Outcome: outcome}) > 0 })
	}
}

func TestHungWriteIsAppliedAfterHealing(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(1).SetFaults(cluster.Faults{WritesHang: true})
	go f.try(f.ctx, f.write(1))
	f.waitUntil("the write has arrived", func() bool { return f.CountRequests(cluster.Requests{Command: "RawPut"}) == 1 })
	f.Nil(f.send(f.read(1)))
	f.Zero(f.TimesApplied("RawPut", key))
	f.NoError(f.Store(1).Heal())
	f.waitUntil("the write is applied", func() bool { return f.TimesApplied("RawPut", key) == 1 })
}

func TestConnectionToASwappedAddressStaysWrongUntilItIsMadeAgain(t *testing.T) {
	f := start(t, cluster.Config{})
	updateDNS := f.Store(1).SwapAddresses(f.Store(2))
	f.EqualValues(2, f.send(f.read(1)).GetStoreNotMatch().GetActualStoreId())
	updateDNS()
	f.NotNil(f.send(f.read(1)).GetStoreNotMatch())
	f.wire = wire.New(f.PDAddrs()[0], f.ID)
	defer f.wire.Close()
	f.Nil(f.send(f.read(1)))
}
