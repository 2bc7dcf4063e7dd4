package regions

import (
	"fmt"
	"time"

	"github.com/pingcap/kvproto/pkg/metapb"
)

// SetAlive records whether a store takes part in Raft, and starts the elections that follow. A
// store that returns before its followers time out goes on leading.
func (t *Table) SetAlive(storeID uint64, alive bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if alive == t.isAlive(storeID) {
		return
	}
	if alive {
		delete(t.deadSince, storeID)
	} else {
		t.deadSince[storeID] = time.Now()
	}
	t.announceChange()
	t.scheduleElections(t.selectLocked(func(r Region) bool { return !r.hibernating && !t.hasLivingLeader(r) }))
}

// HasLivingLeader reports whether a region's leader is on a store that takes part in Raft.
func (t *Table) HasLivingLeader(region Region) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.hasLivingLeader(region)
}

// HasQuorum reports whether most of a region's replicas take part in Raft.
func (t *Table) HasQuorum(region Region) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.hasQuorum(region)
}

// Hibernate puts every region with a living leader to sleep. The followers of a sleeping region
// do not miss their leader until one of them is contacted.
func (t *Table) Hibernate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, region := range t.selectLocked(t.hasLivingLeader) {
		region.hibernating = true
		t.index.put(region)
	}
}

// Contact returns a region for a request that has reached a store, and wakes it. It reports false
// if the store has no replica of the region.
func (t *Table) Contact(regionID, storeID uint64) (Region, bool) {
	t.mu.RLock()
	region := t.index.byID[regionID]
	t.mu.RUnlock()
	if region.PeerOn(storeID) == nil {
		return Region{}, false
	}
	if region.hibernating {
		t.wake(regionID)
	}
	return region, true
}

func (t *Table) wake(regionID uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	region := t.index.byID[regionID]
	region.hibernating = false
	t.index.put(region)
	if !t.hasLivingLeader(region) {
		t.scheduleElections([]Region{region})
	}
}

// TransferLeader makes a region's replica on a store its leader.
func (t *Table) TransferLeader(regionID, storeID uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	region := t.index.byID[regionID]
	if region.Leader = region.PeerOn(storeID); region.Leader == nil || !t.isAlive(storeID) {
		return fmt.Errorf("region %d has no living peer on store %d", regionID, storeID)
	}
	t.publish([]Region{region})
	return nil
}

// DeposeLeaders leaves a store's regions in an election that lasts until MoveLeaders.
func (t *Table) DeposeLeaders(storeID uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.depose(t.selectLocked(func(r Region) bool { return r.Leader.GetStoreId() == storeID }))
}

// MoveLeaders gives the regions that a store leads, or led until their running election, to other
// replicas. It returns how many moved, which leaves out those without a quorum.
func (t *Table) MoveLeaders(storeID uint64) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.depose(t.selectLocked(func(r Region) bool { return r.Leader.GetStoreId() == storeID && t.hasQuorum(r) }))
	return t.elect(t.selectLocked(func(r Region) bool { return r.Leader == nil && r.deposed == storeID }))
}

func (t *Table) scheduleElections(orphans []Region) {
	if t.timing.ManualElections || len(orphans) == 0 {
		return
	}
	// The regions are looked up afresh at each step, since anything may happen in between.
	stillMatching := func(match func(Region) bool) (found []Region) {
		for _, orphan := range orphans {
			if region := t.index.byID[orphan.Meta.Id]; match(region) {
				found = append(found, region)
			}
		}
		return found
	}
	t.after(t.timing.ElectionTimeout, func() {
		t.depose(stillMatching(t.leaderTimedOut))
		t.after(t.timing.CampaignTime, func() {
			t.elect(stillMatching(func(r Region) bool { return r.Leader == nil }))
		})
	})
}

func (t *Table) after(delay time.Duration, step func()) {
	time.AfterFunc(delay, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		step()
	})
}

func (t *Table) depose(led []Region) {
	for _, region := range led {
		region.deposed, region.Leader, region.hibernating = region.Leader.StoreId, nil, false
		t.put(region)
	}
	t.announceChange()
}

func (t *Table) elect(leaderless []Region) int {
	var elected []Region
	for _, region := range leaderless {
		if t.hasQuorum(region) {
			region.Leader = t.winner(region)
			elected = append(elected, region)
		}
	}
	t.publish(elected)
	return len(elected)
}

// winner spreads new leaders evenly over the living followers, the same way in every run.
func (t *Table) winner(region Region) *metapb.Peer {
	var candidates []*metapb.Peer
	for _, peer := range region.Meta.Peers {
		if t.isAlive(peer.StoreId) && peer.StoreId != region.deposed {
			candidates = append(candidates, peer)
		}
	}
	if len(candidates) == 0 {
		return region.PeerOn(region.deposed)
	}
	// Region ids advance in even steps, so they are scattered first (Fibonacci hashing).
	scattered := region.Meta.Id * 0x9e3779b97f4a7c15 >> 32
	return candidates[scattered%uint64(len(candidates))]
}

func (t *Table) isAlive(storeID uint64) bool {
	_, dead := t.deadSince[storeID]
	return !dead
}

func (t *Table) hasLivingLeader(region Region) bool {
	return region.Leader != nil && t.isAlive(region.Leader.StoreId)
}

func (t *Table) leaderTimedOut(region Region) bool {
	since, dead := t.deadSince[region.Leader.GetStoreId()]
	return dead && time.Since(since) >= t.timing.ElectionTimeout
}

func (t *Table) hasQuorum(region Region) bool {
	living := 0
	for _, peer := range region.Meta.Peers {
		if t.isAlive(peer.StoreId) {
			living++
		}
	}
	return 2*living > len(region.Meta.Peers)
}
