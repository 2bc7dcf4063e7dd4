package regions

import "time"

// activity is when a region's leader last did what needs its followers.
type activity struct {
	elected time.Time
	written time.Time // An election writes an entry too.
	renewed time.Time // By a request, which also keeps the region awake.
}

// LeaderMayRead reports whether the leader can serve a read now, within its lease or by renewing it.
func (t *Table) LeaderMayRead(region Region) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.timing.FullRaft {
		return t.hasLivingLeader(region) && !region.hibernating
	}
	now, last := time.Now(), t.activityOf(region)
	if !t.hasLivingLeader(region) || !t.hasQuorum(region) {
		v := t.vacancies[region.Meta.Id]
		return !region.hibernating && (v == nil || !v.forgotten) && now.Before(t.leaseEnd(region))
	}
	if now.Sub(last.renewed) > t.renewalInterval() {
		last.renewed = now
		t.activities[region.Meta.Id] = last
	}
	return !region.hibernating
}

// NoteWrite records that the region's leader has committed an entry.
func (t *Table) NoteWrite(region Region) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.activities[region.Meta.Id] = activity{elected: t.activityOf(region).elected, written: now, renewed: now}
}

// WrittenSince reports whether the region's log has grown since a time.
func (t *Table) WrittenSince(region Region, since time.Time) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.activityOf(region).written.After(since)
}

// ElectedSince reports whether the region's leader has taken over since a time.
func (t *Table) ElectedSince(region Region, since time.Time) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.activityOf(region).elected.After(since)
}

func (t *Table) activityOf(region Region) activity {
	last := t.activities[region.Meta.Id]
	last.renewed = later(last.renewed, t.started)
	return last
}

// renewalInterval leaves a quarter of the lease.
func (t *Table) renewalInterval() time.Duration { return t.timing.ticks(leaseTicks) * 3 / 4 }

// leaseEnd is for a leader that can renew no more. Until then it did so by itself, unless it slept.
func (t *Table) leaseEnd(region Region) time.Time {
	cutOff := t.absent[region.Leader.StoreId].since
	if cutOff.IsZero() {
		for _, peer := range region.Meta.Peers {
			cutOff = later(cutOff, t.absent[peer.StoreId].since)
		}
	}
	renewed := t.activityOf(region).renewed
	awake := min(max(cutOff.Sub(renewed), 0), t.timing.ticks(hibernateTicks))
	return renewed.Add(awake.Truncate(t.renewalInterval()) + t.timing.ticks(leaseTicks))
}
