package cdc

import (
	"io"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
)

func (e *env) regionsByID() map[uint64]cluster.Region {
	regions := map[uint64]cluster.Region{}
	for _, store := range e.cluster.Stores() {
		for _, region := range store.LedRegions() {
			regions[region.Meta.Id] = region
		}
	}
	return regions
}

// requireHint checks that an event names its region's true leader, and returns that region.
func (e *env) requireHint(event *cdcpb.Event, regions map[uint64]cluster.Region) cluster.Region {
	e.t.Helper()
	hint, region := event.GetError().GetNotLeader(), regions[event.RegionId]
	e.Equal(event.RegionId, hint.GetRegionId(), "%v", event)
	e.Equal(region.Leader, hint.Leader)
	return region
}

func TestTheProbeGetsTheStoresAnswerEvenOnceItIsDead(t *testing.T) {
	t.Parallel()
	for version, answer := range map[string]error{"8.5.0": io.EOF, "7.1.0": status.Error(codes.Unimplemented, "")} {
		t.Run(version, func(t *testing.T) {
			onBothPaths(t, cluster.Config{StoreVersion: version}, func(e *env) {
				ask := func() error {
					store, _ := e.dialStore(illStore)
					return probe(e.ctx, store)
				}
				requireAnswer := func(got error) {
					e.Equal(status.Code(answer), status.Code(got), "%v", got)
					e.Equal(answer == io.EOF, got == io.EOF, "%v", got)
				}
				requireAnswer(ask())
				e.ill().Stop()
				if e.isDirect() {
					e.Equal(codes.Unavailable, status.Code(ask()))
					return
				}
				requireAnswer(ask()) // The sidecar may not know yet.
				requireAnswer(ask())
			})
		})
	}
}

func TestEachSubscriptionGetsOneHintOnceALeaderIsKnown(t *testing.T) {
	t.Parallel()
	for _, d := range []dialect{multiplexing, unthrottled, routed} {
		t.Run(d.version, func(t *testing.T) {
			onBothPaths(t, cluster.Config{}, func(e *env) {
				led := e.ill().LedRegions()
				f := e.openFeed(illStore, d).subscribe(11, led...).subscribe(12, led...)
				e.ill().Stop()
				diedAt := e.cluster.Now()
				if e.isDirect() {
					e.Equal(codes.Unavailable, f.waitEnd())
					return
				}
				e.Empty(f.eventsWithin(quietTime), "no leader has been elected")

				e.ill().MoveLeaders()
				regions := e.regionsByID()
				var want, got [][2]uint64
				for _, region := range led {
					for _, requestID := range []uint64{11, 12} {
						event := f.next()
						e.requireHint(event, regions)
						want, got = append(want, [2]uint64{region.Meta.Id, requestID}), append(got, [2]uint64{event.RegionId, event.RequestId})
					}
				}
				e.ElementsMatch(want, got)
				e.Empty(f.eventsWithin(quietTime))
				for _, ts := range f.resolved {
					e.Less(ts, diedAt)
				}
				e.Equal(len(want), e.cluster.CountRegistrations(), "only the client may register again")
				e.requireMoved(len(want), "action", "hint")
			})
		})
	}
}

func TestANewFeedToADeadStoreIsAcceptedAndHinted(t *testing.T) {
	onBothPaths(t, cluster.Config{}, func(e *env) {
		region := e.cluster.RegionOf(key)
		e.ill().Stop()
		e.ill().MoveLeaders()
		f, err := e.tryOpenFeed(illStore, multiplexing)
		if e.isDirect() {
			e.Equal(codes.Unavailable, status.Code(err))
			return
		}
		e.NoError(err)
		f.register(region, 1)
		e.requireHint(f.next(), e.regionsByID())
	})
}

// A woken store reports the leaders that it has lost. With reused request ids, such a second error
// would end a newer subscription.
func TestAStoreThatWakesAddsNoSecondError(t *testing.T) {
	e := newEnv(t, cluster.Config{}).throughSidecar()
	region := e.cluster.RegionOf(key)
	f := e.openFeed(illStore, multiplexing).subscribe(1, region)
	e.ill().SetFaults(cluster.Faults{Silent: true})
	e.ill().MoveLeaders()
	e.requireHint(f.next(), e.regionsByID())
	e.NoError(e.ill().Heal())
	e.Empty(f.eventsWithin(quietTime))
}

func TestScanRegionsAgreesWithTheHintWhilePDIsLate(t *testing.T) {
	onBothPaths(t, cluster.Config{HeartbeatDelay: time.Hour}, func(e *env) {
		region := e.cluster.RegionOf(key)
		f := e.openFeed(illStore, multiplexing).subscribe(1, region)
		e.ill().Stop()
		e.ill().MoveLeaders()
		want := region.Leader
		if !e.isDirect() {
			want = e.requireHint(f.next(), e.regionsByID()).Leader
		}
		answer, err := pdpb.NewPDClient(e.wire.Conn(e.pdAddrs[0])).ScanRegions(e.ctx, &pdpb.ScanRegionsRequest{
			Header: &pdpb.RequestHeader{ClusterId: e.cluster.ID}, Limit: 2,
		})
		e.NoError(err)
		e.Equal(want, answer.Leaders[0])
		e.Equal(want, answer.Regions[0].Leader)
		e.Equal(uint64(2), answer.Regions[1].Leader.StoreId)
	})
}
