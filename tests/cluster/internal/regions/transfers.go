package regions

import (
	"fmt"
	"slices"
	"time"

	"github.com/pingcap/kvproto/pkg/metapb"
)

// TransferLeader makes a region's replica on a store its leader, whatever has become of the old one.
func (t *Table) TransferLeader(regionID, storeID uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	region := t.index.byID[regionID]
	heir := region.PeerOn(storeID)
	if heir == nil || !t.isAlive(storeID) {
		return fmt.Errorf("region %d has no living peer on store %d", regionID, storeID)
	}
	t.publish([]Region{t.install(region, heir)})
	return nil
}

// HandOver has a region's leader pass its office to a replica on an eligible store, as Raft does it:
// both must take part. It reports whether the leader moved.
func (t *Table) HandOver(regionID uint64, eligible func(storeID uint64) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	region := t.index.byID[regionID]
	if !t.hasLivingLeader(region) || !t.hasQuorum(region) {
		return false
	}
	for _, heir := range t.candidates(region) {
		if heir != region.Leader && eligible(heir.StoreId) {
			t.publish([]Region{t.install(region, heir)})
			return true
		}
	}
	return false
}

// DeposeLeaders leaves a store's regions in an election that lasts until MoveLeaders.
func (t *Table) DeposeLeaders(storeID uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, region := range t.selectLocked(func(r Region) bool { return r.Leader.GetStoreId() == storeID }) {
		delete(t.vacancies, region.Meta.Id)
		t.depose(region)
	}
	t.announceChange()
}

// MoveLeaders gives the regions that a store leads, or led until their running election, to other
// replicas. It returns how many moved, which leaves out those without a quorum.
func (t *Table) MoveLeaders(storeID uint64) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	moved := t.selectLocked(func(r Region) bool { return r.lastLeader() == storeID && t.hasQuorum(r) })
	for i, region := range moved {
		moved[i] = t.install(region, t.candidates(region)[0])
	}
	t.publish(moved)
	return len(moved)
}

// install returns the region with a new leader, for the caller to publish.
func (t *Table) install(region Region, leader *metapb.Peer) Region {
	now := time.Now()
	t.activities[region.Meta.Id] = activity{elected: now, written: now, renewed: now}
	delete(t.vacancies, region.Meta.Id)
	region.Leader, region.hibernating = leader, false
	return region
}

func (t *Table) depose(region Region) {
	region.deposed, region.Leader, region.hibernating = region.Leader.StoreId, nil, false
	t.put(region)
}

func (r Region) lastLeader() uint64 {
	if r.Leader == nil {
		return r.deposed
	}
	return r.Leader.StoreId
}

// candidates returns the living replicas, with the last leader at the end. Their order spreads new
// leaders evenly, the same way in every run.
func (t *Table) candidates(region Region) []*metapb.Peer {
	var followers, lastLeader []*metapb.Peer
	for _, peer := range region.Meta.Peers {
		if !t.isAlive(peer.StoreId) {
			continue
		} else if peer.StoreId == region.lastLeader() {
			lastLeader = append(lastLeader, peer)
		} else {
			followers = append(followers, peer)
		}
	}
	// Region ids advance in even steps, so they are scattered first (Fibonacci hashing).
	first := (region.Meta.Id * 0x9e3779b97f4a7c15 >> 32) % uint64(max(len(followers), 1))
	return slices.Concat(followers[first:], followers[:first], lastLeader)
}
