package regions

import "time"

// Hibernate puts every region with a living leader to sleep.
func (t *Table) Hibernate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, region := range t.selectLocked(t.hasLivingLeader) {
		region.hibernating = true
		t.index.put(region)
	}
}

// Contact returns a region as a store's replica sees it, and wakes that replica.
func (t *Table) Contact(regionID, storeID uint64) Region {
	t.mu.Lock()
	defer t.mu.Unlock()
	region := t.index.byID[regionID]
	if region.PeerOn(storeID) == nil || !t.isAlive(storeID) {
		return region
	}
	if v := t.vacancies[regionID]; v != nil {
		if t.wake(v, storeID, dozeTicks); v.voters[storeID].leaderless {
			region.Leader = nil
		}
		return region
	}
	if t.timing.FullRaft && region.Leader.GetStoreId() != storeID {
		t.stirred[region.PeerOn(storeID).Id] = time.Now()
	}
	if region.hibernating {
		region.hibernating = false
		t.index.put(region)
	}
	return region
}

// AwakenFollowersOf is PD's order to wake the followers of a slow store. Their clocks start afresh.
func (t *Table) AwakenFollowersOf(storeID uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wakeFollowersOf(storeID, 0)
}

func (t *Table) isAsleep(region Region, at time.Time) bool {
	return region.hibernating || t.timing.FullRaft && at.Sub(t.activityOf(region).renewed) > t.timing.ticks(hibernateTicks)
}

func (t *Table) wakeFollowersOf(storeID uint64, countedTicks int) {
	for id := range t.vacancies {
		if region := t.index.byID[id]; region.Leader.GetStoreId() == storeID {
			t.wakeAll(region, countedTicks)
		}
	}
}

func (t *Table) wakeAll(region Region, countedTicks int) {
	for _, peer := range t.candidates(region) {
		t.wake(t.vacancies[region.Meta.Id], peer.StoreId, countedTicks)
	}
}

// wake starts a replica's election clock, with the ticks that it had counted before it dozed.
func (t *Table) wake(v *vacancy, storeID uint64, countedTicks int) {
	if v.voters[storeID] != nil {
		return
	}
	start := later(v.lastHeard, time.Now().Add(-t.timing.ticks(countedTicks)))
	woken := &voter{loyalUntil: start.Add(t.timing.ElectionTimeout), campaignAt: start.Add(t.timing.randomTimeout())}
	v.voters[storeID] = woken
	t.reviewBy(woken.campaignAt)
}
