package e2e

import (
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

const otherFollowerStore = 3

// followers is how many a read is taken to, while none gives an answer that can be used.
const followers = 2

func (e *env) regionInfoCalls(storeID uint64) int {
	return e.cluster.CountRequests(cluster.Requests{Store: storeID, Command: "RegionInfo"})
}

// commitUnapplied leaves a commit of illKey unapplied at a leader, and returns a timestamp that sees it.
func (e *env) commitUnapplied(leader *cluster.Store, faults cluster.Faults) uint64 {
	ts, address := e.commitForReading(illKey), e.cluster.RequestContext(illKey, leader.ID)
	e.requireServed(e.send(wire.Batch, wire.Prewrite(address, illKey, "unapplied", ts)))
	faults.ApplyHangs = true
	leader.SetFaults(faults)
	go e.attempt(e.ctx, leader.Addr(), wire.Unary, wire.Commit(address, illKey, ts))
	e.waitUntil("the commit is in the log", func() bool { return e.clientRequests(leader.ID, "Commit", cluster.Pending) == 1 })
	return ts + 1
}

func TestNoReadGoesToAFollowerWhoseVersionIsUnsound(t *testing.T) {
	t.Parallel()
	type versions struct {
		second, third string
		reads         int
	}
	forEachCase(t, map[string]versions{
		"both old":      {"v7.5.4", "8.3.0-alpha", 0},
		"both nameless": {"", "nightly", 0},
		"one old":       {"8.5.0-alpha", "v7.5.5", 1},
	}, func(t *testing.T, c versions) {
		e := newDirectEnv(t, cluster.Config{})
		e.cluster.Store(followerStore).SetVersion(c.second)
		e.cluster.Store(otherFollowerStore).SetVersion(c.third)
		ts := e.throughSidecar("enforce").commitForReading(illKey)
		e.makeHalfDead()
		if got := e.send(wire.Batch, wire.Get(e.atIllStore(illKey), illKey, ts)); c.reads == 0 {
			e.requireBusy(got)
		} else {
			e.requireCommittedValue(got)
		}
		e.Equal(c.reads, e.replicaReads())
		e.Equal(c.reads, e.cluster.CountRequests(cluster.Requests{Store: otherFollowerStore, ReplicaRead: true}))

		e.cluster.Store(illStore).MoveLeaders()
		e.requireHint(e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey)), illKey)
	})
}

func TestFollowersAnswerWaitsUntilTheLeaderHasAppliedAsFar(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	store := e.cluster.Store(illStore)
	ts := e.commitUnapplied(store, halfDead)
	e.waitForVerdict("half-dead")
	read := wire.Get(e.atIllStore(illKey), illKey, ts)
	e.requireBusy(e.send(wire.Batch, read))
	e.Equal(followers, e.replicaReads())
	e.Greater(e.regionInfoCalls(illStore), followers)
	e.Equal(followers, e.regionInfoCalls(0)-e.regionInfoCalls(illStore), "each follower is asked once")
	e.Equal(followers, e.metric("follower_answers_total", "result", "dropped"))
	e.Zero(e.metric("follower_answers_total", "result", "used"))

	store.SetFaults(halfDead)
	e.waitUntil("a follower's answer is used", func() bool {
		response, _ := e.send(wire.Batch, read).response.(*kvrpcpb.GetResponse)
		return string(response.GetValue()) == "unapplied"
	})
}

// The store that the client asks has applied everything, but proves nothing: it leads no more.
func TestFollowerThatIsAheadOfANewLeaderIsNotTrusted(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, cluster.Config{})
	region := e.cluster.RegionOf(illKey)
	// The follower that the sidecar chooses first.
	chosen := uint64(followerStore)
	if region.Meta.Id%3 == 2 {
		chosen = otherFollowerStore
	}
	heir := e.cluster.Store(followerStore + otherFollowerStore - chosen)
	e.throughSidecar("enforce").commitForReading(illKey)
	e.cluster.SetHeartbeatDelay(time.Hour)
	e.NoError(e.cluster.TransferLeader(region.Meta.Id, heir.ID))
	direct := *e
	direct.sidecar = nil
	direct.redial()
	ts := direct.commitUnapplied(heir, cluster.Faults{})

	e.NoError(e.sidecar.PinStore(illStore, "avoided", time.Hour))
	got := e.send(wire.Batch, wire.Get(e.atIllStore(illKey), illKey, ts))
	e.requireHint(got, illKey)
	e.waitUntil("the follower has had the read", func() bool {
		return e.cluster.CountRequests(cluster.Requests{Store: chosen, ReplicaRead: true}) == 1
	})
}

func TestAppliedIndexOfAnotherStoreAtTheLeadersAddressProvesNothing(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, cluster.Config{})
	ts := e.commitUnapplied(e.cluster.Store(illStore), cluster.Faults{})
	e.throughSidecar("enforce", "--address-map", e.cluster.Store(illStore).Addr()+"="+e.cluster.Store(otherFollowerStore).Addr())
	e.NoError(e.sidecar.PinStore(illStore, "avoided", time.Hour))
	e.waitUntil("a read has been taken to a follower", func() bool {
		e.NotNil(e.send(wire.Batch, wire.Get(e.atIllStore(illKey), illKey, ts)).regionError.GetStoreNotMatch())
		return e.replicaReads() > 0
	})
}

func TestReadsGetTheStoresOwnAnswerWhileNoProofCanBeHad(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	ts := e.commitForReading(illKey)
	e.cluster.Store(illStore).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy, DebugHangs: true})
	e.waitForVerdict("half-dead")
	e.requireBusy(e.send(wire.Batch, wire.Get(e.atIllStore(illKey), illKey, ts)))
	e.Equal(followers, e.replicaReads())
}

func TestReadsOfOneRegionShareTheirQuestions(t *testing.T) {
	t.Parallel()
	const reads = 400
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	ts := e.commitForReading(illKey)
	e.makeHalfDead()
	stream := e.openStream()
	var ids []uint64
	for id := range uint64(reads) {
		ids = append(ids, id)
		stream.Send(id, wire.Get(e.atIllStore(illKey), illKey, ts))
	}
	stream.expect(ids...)
	e.Less(e.regionInfoCalls(illStore), e.replicaReads())
	e.LessOrEqual(e.cluster.CountRequests(cluster.Requests{Command: "GetStoreInfo"}), followers)
}
