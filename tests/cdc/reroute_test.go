package cdc

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
)

func TestAnOldClientsFeedBreaksOnceAndIsThenServedByTheNewLeaders(t *testing.T) {
	t.Parallel()
	for _, d := range []dialect{legacy, unparsable} {
		t.Run(d.version, func(t *testing.T) {
			onBothPaths(t, cluster.Config{}, func(e *env) {
				regions := e.ill().LedRegions()
				broken := e.openFeed(illStore, d).subscribe(1, regions...)
				missed := broken.request(regions[0], 2)
				commitTS := e.commit(key, []byte("value"))
				broken.nextRow()
				broken.nextRow()
				e.ill().Stop()
				e.Equal(codes.Unavailable, broken.waitEnd())

				f, err := e.tryOpenFeed(illStore, d)
				if e.isDirect() {
					e.Equal(codes.Unavailable, status.Code(err))
					return
				}
				e.NoError(err)
				f.send(missed)
				e.Empty(f.eventsWithin(quietTime), "no leader has been elected")
				e.ill().MoveLeaders()
				e.Equal(commitTS, f.nextRow().CommitTs, "the scan starts at the client's checkpoint")
				f.requireInitialized(1)
				f.subscribe(3, regions[1:]...)
				for _, region := range regions {
					f.waitResolved(region, e.cluster.Now())
				}
				for _, upstream := range append(e.cluster.Store(2).Feeds(), e.cluster.Store(3).Feeds()...) {
					e.Equal(d, dialect{upstream.Method, upstream.ClientVersion})
				}
				e.requireMoved(len(regions), "store", "1", "action", "reroute")
			})
		})
	}
}

// rerouted is an old client's new feed to a dead store, and a region that has moved from there.
type rerouted struct {
	*feed
	region      cluster.Region
	heir, other *cluster.Store // The region's leader, and its follower.
}

func newRerouted(t *testing.T) rerouted {
	e := newEnv(t, cluster.Config{}).throughSidecar()
	e.ill().Stop()
	e.ill().MoveLeaders()
	r := rerouted{feed: e.openFeed(illStore, legacy), region: e.cluster.RegionOf(key), heir: e.cluster.Store(2), other: e.cluster.Store(3)}
	if r.region.Leader.StoreId != r.heir.ID {
		r.heir, r.other = r.other, r.heir
	}
	return r
}

// registerDuring lets a change strike while the registration waits for its scan.
func (r rerouted) registerDuring(change func() error) {
	r.heir.SetFaults(cluster.Faults{ScansHang: true})
	r.register(r.region, 1)
	r.waitUntil("the registration arrives", func() bool { return r.heir.FeedStats().Registrations == 1 })
	r.NoError(change())
	r.NoError(r.heir.Heal())
}

func (r rerouted) moveLeaderOn() error { return r.cluster.TransferLeader(r.region.Meta.Id, r.other.ID) }

func TestALeaderErrorIsAbsorbedWhileNothingWasDelivered(t *testing.T) {
	r := newRerouted(t)
	r.registerDuring(r.moveLeaderOn)
	r.requireInitialized(1)
	r.Equal(1, r.other.FeedStats().Registrations)
}

func TestAnEpochErrorIsPassedOn(t *testing.T) {
	r := newRerouted(t)
	r.registerDuring(func() error { return r.cluster.Split(key) })
	r.NotNil(r.next().GetError().GetEpochNotMatch())
}

func TestASubscriptionThatHasDeliveredIsNeverRegisteredAgain(t *testing.T) {
	r := newRerouted(t)
	r.subscribe(1, r.region)
	r.NoError(r.moveLeaderOn())
	r.NotNil(r.next().GetError().GetNotLeader())
	r.Empty(r.eventsWithin(quietTime))
	r.Equal(1, r.cluster.CountRegistrations())
}

func TestAReroutedFeedBreaksWhenItsNewStoreDies(t *testing.T) {
	r := newRerouted(t)
	r.subscribe(1, r.region)
	r.heir.Stop()
	r.Equal(codes.Unavailable, r.waitEnd())
	r.Equal(1, r.cluster.CountRegistrations())
}

func TestReroutedFeedsShareNoUpstream(t *testing.T) {
	r := newRerouted(t)
	second := r.openFeed(illStore, legacy).subscribe(1, r.region)
	r.subscribe(1, r.region)
	r.Len(r.heir.Feeds(), 2)
	second.close()
	r.waitUntil("one upstream has gone", func() bool { return len(r.heir.Feeds()) == 1 })
	r.commit(key, []byte("value"))
	r.Equal(cdcpb.Event_PREWRITE, r.nextRow().Type)
}
