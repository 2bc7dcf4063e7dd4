package conformance

import (
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/testbed"
)

func throttled(e *env) {
	e.strike(leader, testbed.WritesThrottled)
	e.awaitAnswer(schedulerBusy, leader, e.prewrite(leader, "row"))
	e.awaitAnswer(schedulerBusy, leader, wire.Prewrite(e.nowhere(leader), e.txnKey, "row", 1))
	atomicPut := e.rawPut(leader, "raw")
	atomicPut.RawPut().ForCas = true
	e.awaitAnswer(schedulerBusy, leader, atomicPut)
	for range 10 {
		e.expect(done, leader, e.rawPut(leader, "raw"))
		e.expect(value("raw"), leader, e.rawGet(leader))
	}
}

func applyHungAtLeader(e *env) {
	e.expect(done, leader, e.rawPut(leader, "old"))
	e.strike(leader, testbed.ApplyHung)
	put := e.expectToWait(leader, e.rawPut(leader, "new"))
	e.expect(value("old"), leader, e.rawGet(leader))
	e.Equal("SERVING", e.health(leader))

	asyncPrewrite := e.prewrite(leader, "row")
	asyncPrewrite.Prewrite().UseAsyncCommit = true
	prewrite := e.expectToWait(leader, asyncPrewrite)
	e.awaitAnswer(locked, leader, e.get(leader))

	e.moveLeader(e.rawKey, follower)
	e.expect(value("new"), follower, e.rawGet(follower))
	e.Empty(put, "the write has been applied by the new leader, and is still not answered")

	// The lock in the old leader's memory is found before the pool and before the region.
	e.strike(leader, testbed.ReadPoolHung)
	e.fillPool(leader, e.get(leader))
	e.expect(locked, leader, wire.Coprocessor(e.at(leader, e.txnKey), e.txnKey, e.now()))

	e.heal(leader)
	e.Equal(done, <-put)
	e.Equal(done, <-prewrite)
}

func applyHungAtFollower(e *env) {
	e.commit(leader, "old")
	e.expect(value("old"), follower, e.replicaGet(follower))
	e.strike(follower, testbed.ApplyHung)
	e.expect(value("old"), follower, e.replicaGet(follower))
	e.commit(leader, "new")
	read := e.expectToWait(follower, e.replicaGet(follower))
	e.expect(value("new"), otherFollower, e.replicaGet(otherFollower))
	e.expect(hintTo(leader), follower, e.get(follower))
	e.expect(regionNotFound, follower, e.poolProbe(follower))

	e.heal(follower)
	e.Equal(value("new"), <-read)
}

func raftStalled(e *env) {
	// The followers have just been asked for their leader. They doze again once they hear from it.
	e.expect(done, leader, e.rawPut(leader, "old"))
	e.must(wait.Sleep(e.ctx, briefWait))
	e.strike(leader, testbed.RaftStalled)
	e.waitUntil("the health service notices", func() bool { return e.health(leader) == "SERVICE_UNKNOWN" })
	put := e.expectToWait(leader, e.rawPut(leader, "raw"))
	// The lease is over. Reads that wait for the raftstore keep no thread, so a probe passes them.
	var reads []<-chan answer
	for range poolThreads + 1 {
		reads = append(reads, e.expectToWait(leader, e.rawGet(leader)))
	}
	e.expect(regionNotFound, leader, e.poolProbe(leader))
	refusal, _ := e.fillPool(leader, e.get(leader))
	e.Equal(schedulerBusy, refusal)
	e.expect(schedulerBusy, leader, e.poolProbe(leader))

	// Nothing has woken the followers, so they have held no election.
	e.Equal(leader, e.leaderAtPD(e.rawKey))
	e.Equal(hintTo(leader), e.ask(follower, e.rawGet(follower)))
	e.waitUntil("PD names a new leader", func() bool { return e.leaderAtPD(e.rawKey) != leader })
	e.expect(schedulerBusy, leader, e.rawGet(leader))

	e.heal(leader)
	for _, request := range append(reads, put) {
		got := <-request
		e.Contains([]string{noLeader.kind, "StaleCommand"}, got.kind, got)
	}
	e.waitUntil("the health service recovers", func() bool { return e.health(leader) == "SERVING" })
}

func killed(e *env) {
	e.expect(done, leader, e.rawPut(leader, "raw"))
	probe := e.poolProbe(leader)
	e.strike(leader, testbed.Killed)
	e.expect(answer{kind: "gRPC Unavailable"}, leader, probe)

	// The election needs no request to start it.
	e.waitUntil("PD names a new leader", func() bool { return e.leaderAtPD(e.rawKey) != leader })
	heir := e.leaderAtPD(e.rawKey)
	bystander := follower + otherFollower - heir
	e.awaitAnswer(value("raw"), heir, e.rawGet(heir))
	e.awaitAnswer(hintTo(heir), bystander, e.rawGet(bystander))

	toDeadStore := e.through(leader)
	e.Equal(answer{kind: "gRPC Canceled"}, toDeadStore.ask(heir, probe))
	e.Equal("SERVING", toDeadStore.health(heir), "a health check is not forwarded")
}

// With its peers frozen, a restarted leader stays as it is before the election.
func justRestarted(e *env) {
	e.expect(done, leader, e.rawPut(leader, "raw"))
	requests := []*tikvrpc.Request{e.rawGet(leader), e.replicaGet(leader), e.rawPut(leader, "next"), e.probe(e.at(leader, e.rawKey))}
	e.strike(follower, testbed.Frozen)
	e.strike(otherFollower, testbed.Frozen)
	e.strike(leader, testbed.Killed)
	e.heal(leader)
	e.awaitAnswer(regionNotFound, leader, e.poolProbe(leader))
	e.waitUntil("the store says that it serves", func() bool { return e.health(leader) == "SERVING" })
	for _, request := range requests {
		e.expect(noLeader, leader, request)
	}
	e.Equal(leader, e.leaderAtPD(e.rawKey))

	e.restore()
	e.expect(value("raw"), leader, e.rawGet(leader))
}
