package cluster_test

import (
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

var (
	quickRaft = cluster.Config{Stores: 3, FullRaft: true, ElectionTimeout: 20 * time.Millisecond, RaftKeepalive: time.Millisecond}
	// No timeout of this one ends within a test.
	endlessRaft = cluster.Config{Stores: 3, FullRaft: true, ElectionTimeout: time.Hour}
)

func (f fixture) waitUntilStoreLeadsNothing(storeID uint64) {
	f.waitUntil("the store leads nothing", func() bool { return len(f.Store(storeID).LedRegions()) == 0 })
}

func TestHibernatedRegionOfASilentStoreElectsWhenContacted(t *testing.T) {
	f := start(t, quickElections)
	f.Hibernate()
	led := len(f.Store(1).LedRegions())
	f.Store(1).SetFaults(cluster.Faults{Silent: true})
	f.EqualValues(1, f.send(f.read(2)).GetNotLeader().GetLeader().GetStoreId())
	f.waitUntil("PD names a new leader", func() bool { return f.leaderAtPD() != 1 })
	f.Len(f.Store(1).LedRegions(), led-1, "the other regions sleep on")
}

func TestBrokenConnectionWakesHibernatedRegions(t *testing.T) {
	for name, strike := range map[string]func(*cluster.Store){
		"killed": (*cluster.Store).Stop,
		"silent": func(s *cluster.Store) { s.SetFaults(cluster.Faults{Silent: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, quickRaft)
			f.Hibernate()
			strike(f.Store(1))
			f.waitUntilStoreLeadsNothing(1)
		})
	}
}

func TestStalledStoreLosesOnlyTheRegionsWhoseFollowersAreAsked(t *testing.T) {
	f := start(t, quickRaft)
	led := len(f.Store(1).LedRegions())
	f.Store(1).SetFaults(cluster.Faults{RaftStalled: true})
	f.NotNil(f.send(f.read(2)).GetNotLeader())
	f.waitUntil("PD names a new leader", func() bool { return f.leaderAtPD() != 1 })
	f.requireNoAnswer(f.read(1))
	f.Len(f.Store(1).LedRegions(), led-1)
}

func TestStalledStoreServesReadsWithinItsLease(t *testing.T) {
	f := start(t, endlessRaft)
	f.Store(1).SetFaults(cluster.Faults{RaftStalled: true})
	f.Nil(f.send(f.read(1)))
	f.requireNoAnswer(f.write(1))
}

func TestThawedStoreKeepsItsLeadersAndARestartedOneDoesNot(t *testing.T) {
	f := start(t, endlessRaft)
	f.Store(1).SetFaults(cluster.Faults{Silent: true})
	f.NoError(f.Store(1).Heal())
	f.Nil(f.send(f.write(1)))

	f.NoError(f.Store(1).Restart())
	f.wire = wire.New(f.PDAddrs()[0], f.ID)
	defer f.wire.Close()
	refusal := f.send(f.read(1)).GetNotLeader()
	f.NotNil(refusal)
	f.Nil(refusal.Leader)
	f.EqualValues(1, f.send(f.read(2)).GetNotLeader().GetLeader().GetStoreId())
}

func TestEvictionWaitsForTheLeadersRaftstore(t *testing.T) {
	f := start(t, endlessRaft)
	led := len(f.Store(1).LedRegions())
	f.Store(1).SetFaults(cluster.Faults{RaftStalled: true})
	f.Store(1).Evict()
	f.Store(2).Evict()
	f.waitUntilStoreLeadsNothing(2)
	f.Len(f.Store(1).LedRegions(), led)
	f.NoError(f.Store(1).Heal())
	f.waitUntilStoreLeadsNothing(1)
}

func TestStoreWithASlowDiskIsEvicted(t *testing.T) {
	f := start(t, cluster.Config{InspectInterval: 100 * time.Microsecond})
	f.Store(1).SetFaults(cluster.Faults{LogWriteTime: time.Hour})
	go f.try(f.ctx, f.write(1))
	f.waitUntilStoreLeadsNothing(1)
	response, err := f.try(f.ctx, tikvrpc.NewRequest(tikvrpc.CmdGetHealthFeedback, &kvrpcpb.GetHealthFeedbackRequest{}, f.RequestContext(key, 1)))
	f.NoError(err)
	f.EqualValues(100, response.Resp.(*kvrpcpb.GetHealthFeedbackResponse).HealthFeedback.SlowScore)
}

func TestPDNamesItsDeadLeaderUntilTheElection(t *testing.T) {
	f := start(t, cluster.Config{PDElectionTime: time.Hour})
	leader := f.PDLeader()
	leader.Stop()
	f.Same(leader, f.PDLeader())

	f = start(t, cluster.Config{PDElectionTime: time.Millisecond})
	leader = f.PDLeader()
	leader.Stop()
	f.waitUntil("another member leads", func() bool { return f.PDLeader() != leader && f.PDLeader() != nil })
}
