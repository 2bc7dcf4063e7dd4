package conformance

import (
	"math"

	"github.com/pingcap/kvproto/pkg/debugpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/testbed"
)

// pointGet is what TiDB sends for an autocommit read of one row.
func (e *env) pointGet(store int) *tikvrpc.Request {
	return wire.Get(e.at(store, e.txnKey), e.txnKey, math.MaxUint64)
}

func (e *env) debug(store int) debugpb.DebugClient {
	return debugpb.NewDebugClient(e.wire.Conn(e.cluster.StoreAddr(store)))
}

func (e *env) logProgress(store int) (last, applied uint64) {
	info, err := e.debug(store).RegionInfo(e.ctx, &debugpb.RegionInfoRequest{RegionId: e.at(store, e.txnKey).RegionId})
	e.must(err)
	return info.RaftLocalState.GetLastIndex(), info.RaftApplyState.GetAppliedIndex()
}

// commitUnappliedAtLeader replaces "old" by "new" in two phases, and returns where the commit's answer will arrive.
func (e *env) commitUnappliedAtLeader() <-chan answer {
	e.commit(leader, "old")
	prewrite := e.prewrite(leader, "new")
	e.Equal(done, e.ask(leader, prewrite))
	e.strike(leader, testbed.ApplyHung)
	commit := e.expectToWait(leader, wire.Commit(e.at(leader, e.txnKey), e.txnKey, prewrite.Prewrite().StartVersion))
	for _, store := range []int{follower, otherFollower} {
		e.awaitAnswer(value("new"), store, e.replicaGet(store))
	}
	return commit
}

func followerAhead(e *env) {
	commit := e.commitUnappliedAtLeader()
	e.expect(value("old"), leader, e.pointGet(leader))
	e.expect(locked, leader, e.get(leader))

	// The debug service tells of it, past a full pool.
	e.strike(leader, testbed.ReadPoolHung)
	e.fillPool(leader, e.get(leader))
	followerLast, _ := e.logProgress(follower)
	_, leaderApplied := e.logProgress(leader)
	e.Equal(followerLast-1, leaderApplied)
	info, err := e.debug(leader).GetStoreInfo(e.ctx, &debugpb.GetStoreInfoRequest{})
	e.must(err)
	e.Equal(e.cluster.StoreID(leader), info.StoreId)
	_, err = e.debug(leader).RegionInfo(e.ctx, &debugpb.RegionInfoRequest{RegionId: unusedRegion})
	e.Equal(codes.NotFound, status.Code(err))

	e.heal(leader)
	e.Equal(done, <-commit)
	_, leaderApplied = e.logProgress(leader)
	e.Equal(followerLast, leaderApplied)
	e.awaitAnswer(value("new"), leader, e.pointGet(leader))
}

// One client reads through a sidecar. Then the leader's pool frees, and another reads directly.
func steeredReadIsNotAhead(e *env) {
	sidecar, err := harness.Start(harness.Options{PD: e.cluster.PDAddrs()})
	e.must(err)
	sidecar.CloseAfter(e.t)
	stores, err := sidecar.Stores()
	e.must(err)
	readThroughSidecar := func() answer {
		return e.describe(e.wire.Send(e.ctx, stores[e.cluster.StoreID(leader)].Listen, wire.Batch, e.get(leader)))
	}
	fillPool := func() {
		e.strike(leader, testbed.ReadPoolHung)
		e.fillPool(leader, e.get(leader))
	}

	commit := e.commitUnappliedAtLeader()
	fillPool()
	var steered answer
	e.waitUntil("a follower has answered a read", func() bool {
		steered = readThroughSidecar()
		metrics, err := sidecar.Metrics()
		e.must(err)
		return metrics.Sum("tikv_sidecar_follower_answers_total") > 0
	})
	e.must(e.cluster.Lift(e.ctx, leader, testbed.ReadPoolHung))
	e.awaitAnswer(value("old"), leader, e.pointGet(leader))
	e.Equal(schedulerBusy, steered, "a later point get at the leader gave the old value")

	fillPool()
	e.must(e.cluster.Lift(e.ctx, leader, testbed.ApplyHung))
	e.Equal(done, <-commit)
	e.waitUntil("a follower's answer is used", func() bool { return readThroughSidecar() == value("new") })
}
