package e2e

import (
	"math"
	"testing"
	"time"

	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// learnUsualTimes shows the sidecar a sound store's times for a request.
func (e *env) learnUsualTimes(request *tikvrpc.Request) {
	for range 12 {
		e.requireServed(e.send(wire.Batch, request))
		e.pause(20 * time.Millisecond)
	}
	e.pause(briefWait)
}

func TestAReadThatIsStuckInALeaderIsAnsweredByAFollower(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		e := newSidecarEnv(t, cluster.Config{}, "enforce")
		e.commitForReading(illKey)
		read := wire.Get(e.atIllStore(illKey), illKey, math.MaxUint64)
		e.learnUsualTimes(read)
		before := e.metric("interventions_total", "action", "hedge")
		// One stuck read leaves the pool its other threads, so no probe finds anything.
		e.cluster.Store(illStore).SetFaults(cluster.Faults{PointReadsBlock: true})
		e.requireCommittedValue(e.send(transport, read))
		e.Equal(before+1, e.metric("interventions_total", "action", "hedge"))
		e.requireNobodyEjected()
	})
}

func TestNothingIsHedgedWithTheSwitchOffOrInObserveMode(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string][]string{"off": {"enforce", "--hedging=false"}, "observe": {"observe"}}, func(t *testing.T, how []string) {
		e := newDirectEnv(t, cluster.Config{}).throughSidecar(how[0], how[1:]...)
		read := wire.Get(e.atIllStore(illKey), illKey, e.commitForReading(illKey))
		e.learnUsualTimes(read)
		e.cluster.Store(illStore).SetFaults(cluster.Faults{SlowReadShare: 1, SlowReadTime: briefWait})
		e.requireCommittedValue(e.send(wire.Batch, read))
		e.Zero(e.replicaReads())
		e.Equal(how[0] == "observe", e.metric("observed_interventions_total", "action", "hedge") > 0)
	})
}

func TestASlowStoreIsNamedWithItsCauseAndRecovers(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string]cluster.Faults{
		"reads":  {SlowReadShare: 1, SlowReadTime: 600 * time.Millisecond},
		"writes": {LogWriteTime: 600 * time.Millisecond},
	}, func(t *testing.T, faults cluster.Faults) {
		e := newDirectEnv(t, cluster.Config{})
		cause, request := "reads", wire.Get(e.atIllStore(illKey), illKey, e.commitForReading(illKey))
		if faults.LogWriteTime > 0 {
			cause, request = "writes", wire.RawPut(e.atIllStore(illKey), illKey, "value")
		}
		// Five times this is late, which is more than a busy machine adds.
		e.cluster.Store(illStore).SetFaults(cluster.Faults{Delay: 40 * time.Millisecond})
		e.throughSidecar("enforce").learnUsualTimes(request)
		sendUntil := func(what string, done func() bool) {
			e.waitUntil(what, func() bool {
				e.requireServed(e.send(wire.Batch, request))
				e.pause(100 * time.Millisecond)
				return done()
			})
		}
		e.cluster.Store(illStore).SetFaults(faults)
		sendUntil("it is slow", func() bool { return e.stores()[illStore].Slow == cause && e.metric("store_slow", "cause", cause) == 1 })
		if cause == "reads" {
			sendUntil("reads are moved", func() bool { return e.metric("interventions_total", "reason", "slow_store") > 0 })
		}
		e.NoError(e.cluster.Store(illStore).Heal())
		sendUntil("it is healthy", func() bool { return e.stores()[illStore].State == "healthy" })
	})
}

func TestAClientsOwnReplicaReadLeavesAFollowerThatLags(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	atFollower := e.cluster.RequestContext(illKey, followerStore)
	atFollower.ReplicaRead = true
	read := wire.Get(atFollower, illKey, e.commitForReading(illKey))
	e.learnUsualTimes(read)
	e.cluster.Store(followerStore).SetFaults(cluster.Faults{ApplyLag: time.Hour})
	e.requireCommittedValue(e.send(wire.Batch, read))
	e.Zero(e.regionInfoCalls(0))
}

func TestAnEvictionIsNoticedAndItsNewLeadersAreFetched(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	client, keys := e.warmClient()
	store := e.cluster.Store(illStore)
	store.Evict()
	e.waitUntil("its leaders have left", func() bool { return len(store.LedRegions()) == 0 })
	e.Zero(e.metric("leader_lookups_total", "source", "pd_evictions"), "nothing has shown it yet")
	e.readBack(client, keys[0])
	e.waitUntil("the eviction is known", func() bool { return e.stores()[illStore].Evicted })
	e.waitUntil("PD has been asked for a page", func() bool { return e.metric("leader_lookups_total", "source", "pd_scan") > 0 })
	store.Readmit()
	e.waitUntil("its end is known", func() bool { return !e.stores()[illStore].Evicted })
}

func TestLeadersAreMovedOnlyWhereThatIsAllowedAndOnlyForThoseWhoWait(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string][]string{
		"allowed": {"enforce", "--move-leaders"}, "observed": {"observe", "--move-leaders"}, "by default": {"enforce"},
	}, func(t *testing.T, how []string) {
		e := newDirectEnv(t, secured).throughSidecar(how[0], how[1:]...)
		store := e.cluster.Store(illStore)
		led := len(store.LedRegions())
		e.makeHalfDead()
		read := func() answer { return e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey)) }
		switch {
		case len(how) == 1:
			e.requireBusy(read())
			e.requireBusy(read())
		case how[0] == "observe":
			e.waitUntil("a move is recorded", func() bool {
				e.requireBusy(read())
				return e.metric("observed_interventions_total", "action", "move_leader") > 0
			})
			e.pause(briefWait)
		default:
			e.waitUntil("the read is hinted", func() bool { return read().regionError.GetNotLeader() != nil })
			led--
		}
		e.Len(store.LedRegions(), led)
	})
}
