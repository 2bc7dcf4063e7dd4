package cdc

import (
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"

	"tikv-sidecar/tests/cluster"
)

// follower registers each hinted subscription at its new leader.
type follower struct {
	*feed
	regions map[uint64]cluster.Region
	heirs   map[uint64]*feed
}

// failOver kills the feed's store, and leaves its heirs unable to finish a scan.
func (f *feed) failOver() follower {
	heirs := map[uint64]*feed{}
	for _, storeID := range []uint64{2, 3} {
		heirs[storeID] = f.openFeed(storeID, f.dialect)
		f.cluster.Store(storeID).SetFaults(cluster.Faults{ScansHang: true})
	}
	f.ill().Stop()
	f.ill().MoveLeaders()
	return follower{f, f.regionsByID(), heirs}
}

// burst waits for a hint, and returns it with all that follow at once.
func (f follower) burst() []*cdcpb.Event {
	return append([]*cdcpb.Event{f.next()}, f.eventsWithin(100*time.Millisecond)...)
}

func (f follower) follow(hints []*cdcpb.Event) int {
	for _, hint := range hints {
		region := f.requireHint(hint, f.regions)
		f.heirs[region.Leader.StoreId].register(region, hint.RequestId)
	}
	return len(hints)
}

// followUntilQuiet returns how many hints came without any scan being finished.
func (f follower) followUntilQuiet(first []*cdcpb.Event) (followed int) {
	for hints := first; len(hints) > 0; hints = f.eventsWithin(quietTime / 2) {
		followed += f.follow(hints)
	}
	return followed
}

func (f follower) releaseScansAndFollow(hints int) {
	for storeID, heir := range f.heirs {
		f.NoError(f.cluster.Store(storeID).Heal())
		go func() {
			for range heir.messages {
			}
		}()
	}
	for range hints {
		f.follow([]*cdcpb.Event{f.next()})
	}
}

// From 5.3 to 6.5.2, a region that finds the client's router full waits for its slow tick.
func TestHintsNeverFillAClientsRouter(t *testing.T) {
	const subscriptions = 200
	e := newEnv(t, cluster.Config{Regions: 5 * subscriptions}).throughSidecar()
	f := e.openFeed(illStore, routed).subscribe(1, e.ill().LedRegions()...).failOver()
	first := f.burst()
	e.LessOrEqual(len(first), routerSlots, "hints before any new registration")
	followed := f.followUntilQuiet(first)
	e.LessOrEqual(followed, maxScansEach, "hints before any finished scan")
	f.releaseScansAndFollow(subscriptions - followed)
}

func TestHintsWaitForTheNewLeadersScans(t *testing.T) {
	const subscriptions = 5000
	e := newEnv(t, cluster.Config{Regions: 5 * subscriptions, ScanTime: time.Nanosecond}).throughSidecar()
	f := e.openFeed(illStore, multiplexing).subscribe(1, e.ill().LedRegions()...).failOver()
	followed := f.followUntilQuiet(f.burst())
	e.Less(followed, subscriptions/2, "hints before any finished scan")
	f.releaseScansAndFollow(subscriptions - followed)
}

// Many small tables can share a region, and each has a subscription and a scan of its own.
func TestHintsNeverSwampTheNewLeaderOfASharedRegion(t *testing.T) {
	const subscriptions = 10_500 // A store refuses more than 10,000 outstanding scans.
	// Each request id would get a message of its own at every resolved timestamp.
	onBothPaths(t, cluster.Config{ScanTime: time.Nanosecond, ResolvedTSInterval: time.Hour}, func(e *env) {
		f := e.openFeed(illStore, multiplexing).subscribeOften(e.cluster.RegionOf(key), subscriptions).failOver()
		region := e.cluster.RegionOf(key)
		heir := e.cluster.Store(region.Leader.StoreId)
		if e.isDirect() {
			for requestID := range uint64(subscriptions) {
				f.heirs[heir.ID].register(region, requestID+1)
			}
			e.NotNil(f.heirs[heir.ID].next().GetError().GetServerIsBusy())
			return
		}
		followed := f.followUntilQuiet(f.burst())
		e.Less(followed, subscriptions/2, "hints before any finished scan")
		f.releaseScansAndFollow(subscriptions - followed)
		e.waitUntil("all have arrived", func() bool { return heir.FeedStats().Registrations == subscriptions })
		e.Zero(heir.FeedStats().Busy)
	})
}
