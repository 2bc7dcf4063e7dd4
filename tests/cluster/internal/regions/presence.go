package regions

import (
	"cmp"
	"time"
)

// Presence says whether a store takes part in Raft, and how its peers can tell if it does not.
type Presence int

const (
	// Present is a store that takes part.
	Present Presence = iota
	// Stalled is one whose connections work, so that its peers notice nothing.
	Stalled
	// Silent is one whose connections break when a keepalive fails.
	Silent
	// Killed is one whose connections break at once.
	Killed
)

type absence struct {
	Presence
	since time.Time
}

// SetPresence records how a store takes part in Raft, and starts the elections that follow.
func (t *Table) SetPresence(storeID uint64, presence Presence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.absent[storeID]
	if presence == old.Presence {
		return
	}
	current := absence{presence, cmp.Or(old.since, time.Now())}
	if t.absent[storeID] = current; presence == Present {
		delete(t.absent, storeID)
	}
	t.announceChange()
	if t.timing.ManualElections || t.closed {
		return
	}
	t.openVacancies()
	switch {
	case presence == Present:
		t.rejoin(storeID, old.Presence == Killed && t.timing.FullRaft)
	case presence == Killed:
		t.wakeFollowersOf(storeID, dozeTicks)
	case presence == Silent && t.timing.Keepalive > 0:
		t.after(t.timing.Keepalive, func() {
			if t.absent[storeID] == current {
				t.wakeFollowersOf(storeID, dozeTicks)
			}
		})
	}
}

// HasLivingLeader reports whether a region's leader takes part in Raft, and knows that it leads.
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

func (t *Table) isAlive(storeID uint64) bool { return t.absent[storeID].Presence == Present }

func (t *Table) hasLivingLeader(region Region) bool {
	return region.Leader != nil && t.isAlive(region.Leader.StoreId) && t.vacancies[region.Meta.Id] == nil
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
