package cdc

import (
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
)

const orphans = 4 // The regions that store 1 leads, of the 20 in a default cluster.

// requireCheapRecovery holds for the sidecar, whether the store was killed or went silent.
func (r replication) requireCheapRecovery() {
	e, counts := r.env, r.Counts()
	e.t.Helper()
	counts.Repeats = 0
	if r.model == Legacy {
		e.Equal(Counts{BrokenStreams: 1}, counts)
	} else {
		e.Equal(Counts{RegionErrors: orphans}, counts)
		e.requireMoved(orphans, "store", "1", "action", "hint")
	}
}

func TestAKilledStoreCostsNoFailedOpen(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		e.ill().Stop()
		time.Sleep(quietTime)
		e.ill().MoveLeaders()
		r.requireComplete()
		switch {
		case !e.isDirect():
			r.requireCheapRecovery()
		case model == Legacy:
			e.GreaterOrEqual(r.Counts().FailedOpens, orphans, "each region pays for the dead address")
		default:
			e.Positive(r.Counts().BrokenStreams)
		}
	})
}

// An expired entry ignores the hint, so the client goes by PD, which still names the dead store.
func TestAnExpiredRegionCacheDoesNotLeadBackToTheDeadStore(t *testing.T) {
	forEachModel(t, cluster.Config{HeartbeatDelay: time.Hour}, func(e *env, model Model) {
		r := e.replicate(model)
		r.ExpireRegionCache()
		e.ill().Stop()
		e.ill().MoveLeaders()
		if e.isDirect() {
			e.waitUntil("the client tries the dead store", func() bool { return r.Counts().FailedOpens > 0 })
			e.cluster.InformPD()
		}
		r.requireComplete()
		if !e.isDirect() {
			r.requireCheapRecovery()
		}
	})
}

func TestASilentStoreIsLeftBeforeTheClientNotices(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		e.ill().SetFaults(cluster.Faults{Silent: true})
		e.ill().MoveLeaders()
		if e.isDirect() && model == Legacy {
			// It would go on to wait out a connection timeout as well.
			e.waitUntil("the client's pings time out", func() bool { return r.Counts().BrokenStreams > 0 })
			return
		}
		r.requireComplete()
		if e.isDirect() {
			e.Positive(r.Counts().BrokenStreams, "only the client's pings end the wait")
		} else {
			r.requireCheapRecovery()
		}
	})
}

func TestAStoreThatReturnsWithItsLeadersIsSubscribedAgain(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		e.ill().Stop()
		time.Sleep(quietTime)
		e.NoError(e.ill().Start())
		r.requireComplete()
	})
}

func TestTheNewLeadersMayDieInTurn(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		for _, store := range e.cluster.Stores()[:2] {
			store.Stop()
			store.MoveLeaders()
			e.NoError(r.WaitResolved(e.ctx, e.cluster.Now()))
			e.NoError(store.Start())
		}
		r.requireComplete()
	})
}

func TestARegionThatSplitsAfterItsStoreDiedIsFoundAgain(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		e.ill().Stop()
		e.ill().MoveLeaders()
		e.NoError(e.cluster.Split(cluster.Key(5, "row")))
		r.requireComplete()
	})
}

func TestARestartOfTheSidecarLosesNothing(t *testing.T) {
	e := newEnv(t, cluster.Config{}).throughSidecar()
	r := e.replicate(Current)
	e.sidecar.Kill()
	e.NoError(e.sidecar.Relaunch())
	r.requireComplete()
}

// The report is pingcap/tiflow#9979.
func TestACutLinkFailsTheFeedAndResolvesNothing(t *testing.T) {
	forEachModel(t, cluster.Config{}, func(e *env, model Model) {
		r := e.replicate(model)
		e.ill().SetFaults(cluster.Faults{LinkCut: true})
		cutAt := e.cluster.Now()
		e.waitUntil("the stream fails", func() bool { return r.Counts().BrokenStreams > 0 })
		time.Sleep(quietTime)
		e.GreaterOrEqual(r.CountBehind(cutAt), orphans)
		e.NoError(e.ill().Heal())
		r.requireComplete()
	})
}

// These silence a feed although its store is well, so that ending it would cure nothing.
func TestAQuietFeedOfALivingStoreIsLeftAlone(t *testing.T) {
	const longerThanAnySuspicion = 9 * time.Second
	t.Parallel()
	for name, silence := range map[string]func(*env) (restore func()){
		"no PD leader": func(e *env) func() {
			e.cluster.SetPDLeader(nil)
			return func() { e.cluster.SetPDLeader(e.cluster.PDMembers()[0]) }
		},
		"no quorum": func(e *env) func() {
			e.cluster.Store(2).Stop()
			e.cluster.Store(3).Stop()
			return func() { e.NoError(e.cluster.Store(2).Start()) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothPaths(t, cluster.Config{}, func(e *env) {
				region := e.cluster.RegionOf(key)
				f := e.openFeed(illStore, multiplexing).subscribe(1, region)
				restore := silence(e)
				e.Empty(f.eventsWithin(quietTime))
				silentFrom := e.cluster.Now()
				e.Empty(f.eventsWithin(longerThanAnySuspicion))
				e.Less(f.resolved[region.Meta.Id], silentFrom)
				restore()
				f.waitResolved(region, e.cluster.Now())
				e.Equal(1, e.cluster.CountRegistrations())
			})
		})
	}
}

// Cutting the feed would cost a scan of every region, which a direct client does not pay.
func TestAFeedOutlastsAStallDuringWhichItRegisters(t *testing.T) {
	onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
		region := e.cluster.RegionOf(key)
		f := e.openFeed(illStore, multiplexing).subscribe(1, region)
		e.ill().SetFaults(cluster.Faults{Silent: true})
		if !e.isDirect() {
			_, err := e.sidecar.WaitState(illStore, "down")
			e.NoError(err)
		}
		f.register(region, 2)
		e.Empty(f.eventsWithin(quietTime))
		e.NoError(e.ill().Heal())
		f.requireInitialized(1)
		f.waitResolved(region, e.cluster.Now())
	})
}
