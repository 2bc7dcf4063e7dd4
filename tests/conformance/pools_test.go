package conformance

import (
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/testbed"
)

const (
	poolThreads       = 4
	highGroupPriority = 16
)

// hangPool blocks every thread with reads that a fault holds.
func (e *env) hangPool(read func(store int) *tikvrpc.Request) (blocked []<-chan answer) {
	blocked = append(blocked, e.expectToWait(leader, read(leader)))
	// While a thread is left, a probe says nothing of the reads that are stuck.
	e.expect(regionNotFound, leader, e.poolProbe(leader))
	e.expect(regionNotFound, leader, e.coprocessorProbe(leader))
	for len(blocked) < poolThreads {
		blocked = append(blocked, e.expectToWait(leader, read(leader)))
	}
	return blocked
}

func poolHung(e *env) {
	e.commit(leader, "row")
	e.strike(leader, testbed.ReadPoolHung)
	blocked := e.hangPool(e.get)
	probe := e.expectToWait(leader, withDeadline(1, e.poolProbe(leader)))
	coprocessorProbe := e.expectToWait(leader, e.coprocessorProbe(leader))
	overdueProbe := e.expectToWait(leader, withDeadline(1, e.coprocessorProbe(leader)))
	overdueGet := e.expectToWait(leader, withDeadline(1, e.get(leader)))
	urgentProbe := e.expectToWait(leader, withGroupPriority(highGroupPriority, e.poolProbe(leader)))
	e.expectAllButReadsToWork()

	e.heal(leader)
	for _, read := range blocked {
		e.Equal(value("row"), <-read)
	}
	e.Equal(regionNotFound, <-probe, "a raw read has no deadline")
	e.Equal(regionNotFound, <-coprocessorProbe)
	e.Equal(deadlineExceeded, <-overdueProbe)
	e.Equal(deadlineExceeded, <-overdueGet)
	e.Equal(regionNotFound, <-urgentProbe)
}

func (e *env) expectAllButReadsToWork() {
	e.Equal("SERVING", e.health(leader))
	e.expectFeedback(leader)
	e.expect(done, leader, e.rawPut(leader, "raw"))
	e.expect(value("row"), follower, e.replicaGet(follower))
	e.expect(hintTo(leader), follower, e.get(follower))
	history := tikvrpc.NewRequest(tikvrpc.CmdMvccGetByKey, &kvrpcpb.MvccGetByKeyRequest{Key: e.txnKey}, e.at(leader, e.txnKey))
	e.Equal(done, e.ask(leader, history))
	e.expectPlansToFailOutsideThePool()
}

func (e *env) expectPlansToFailOutsideThePool() {
	unknownType, malformed := e.plan(leader), e.plan(leader)
	unknownType.Cop().Tp, malformed.Cop().Data = 1, []byte(tableScan[:5])
	e.expectError("unsupported tp 1", leader, unknownType)
	e.expectError("", leader, malformed)
}

func poolFull(e *env) {
	e.commit(leader, "row")
	e.strike(leader, testbed.ReadPoolHung)
	refusal, sent := e.fillPool(leader, e.get(leader))
	e.Equal(schedulerBusy, refusal)
	e.Greater(sent, testbed.ReadPoolSize)

	// The reads stay in the pool, though their caller has left.
	e.expect(schedulerBusy, leader, e.get(leader))
	e.expect(schedulerBusy, leader, e.poolProbe(leader))
	e.expect(schedulerBusy, leader, withPriority(kvrpcpb.CommandPri_High, e.poolProbe(leader)))
	e.expect(coprocessorBusy, leader, e.coprocessorProbe(leader))
	e.expect(schedulerBusy, leader, e.poolProbe(follower))
	e.through(leader).expect(schedulerBusy, follower, e.poolProbe(leader))
	urgentProbe := e.expectToWait(leader, withGroupPriority(highGroupPriority, e.poolProbe(leader)))
	e.expectAllButReadsToWork()

	// An eviction needs no read pool, and the store's reads then give no sign of it.
	e.must(e.cluster.Evict(e.ctx, leader))
	e.waitUntil("PD names a new leader", func() bool { return e.leaderAtPD(e.txnKey) != leader })
	e.expect(schedulerBusy, leader, e.get(leader))
	e.awaitAnswer(hintTo(e.leaderAtPD(e.txnKey)), leader, e.rawPut(leader, "raw"))
	e.must(e.cluster.Readmit(e.ctx, leader))

	e.heal(leader)
	e.Equal(regionNotFound, <-urgentProbe)
	e.awaitAnswer(regionNotFound, leader, e.poolProbe(leader))
}

func coprocessorPoolHung(e *env) {
	e.strike(leader, testbed.CoprocessorPoolHung)
	blocked := e.hangPool(e.plan)
	probe := e.expectToWait(leader, e.coprocessorProbe(leader))
	e.expectOtherPoolsToWork()
	e.Empty(probe)

	e.heal(leader)
	for _, read := range blocked {
		e.Equal(done, <-read)
	}
	e.Equal(regionNotFound, <-probe)
}

func coprocessorPoolFull(e *env) {
	e.strike(leader, testbed.CoprocessorPoolHung)
	refusal, sent := e.fillPool(leader, e.plan(leader))
	e.Equal(coprocessorBusy, refusal)
	e.Greater(sent, testbed.ReadPoolSize)
	e.expect(coprocessorBusy, leader, e.coprocessorProbe(leader))
	e.expect(coprocessorBusy, leader, withGroupPriority(highGroupPriority, e.coprocessorProbe(leader)))
	e.expectOtherPoolsToWork()

	e.heal(leader)
	e.awaitAnswer(regionNotFound, leader, e.coprocessorProbe(leader))
}

func (e *env) expectOtherPoolsToWork() {
	e.expect(regionNotFound, leader, e.poolProbe(leader))
	e.expect(notFound, leader, e.get(leader))
	for _, priority := range []kvrpcpb.CommandPri{kvrpcpb.CommandPri_Low, kvrpcpb.CommandPri_High} {
		e.expect(regionNotFound, leader, withPriority(priority, e.coprocessorProbe(leader)))
	}
	e.expectPlansToFailOutsideThePool()
}

func storagePoolFull(e *env) {
	e.strike(leader, testbed.ReadPoolHung)
	refusal, _ := e.fillPool(leader, e.get(leader))
	e.Equal(schedulerBusy, refusal)
	// The API version is checked inside the pool.
	e.expect(schedulerBusy, leader, withAPIVersion(kvrpcpb.APIVersion_V1, e.poolProbe(leader)))
	e.expect(regionNotFound, leader, e.coprocessorProbe(leader))
	e.expect(done, leader, e.plan(leader))
}
