package cluster

import (
	"slices"
	"sync"
	"time"
)

// backlog holds the writes that are committed, and that their leader has not applied yet. Whoever
// leads next applies them before it serves anything.
type backlog struct {
	mu      sync.Mutex
	entries map[uint64][]*logEntry // By region, oldest first.
}

type logEntry struct {
	leader *storeProcess
	apply  func()
}

func (b *backlog) add(region Region, leader *storeProcess, apply func()) *logEntry {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil {
		b.entries = map[uint64][]*logEntry{}
	}
	entry := &logEntry{leader, apply}
	b.entries[region.Meta.Id] = append(b.entries[region.Meta.Id], entry)
	return entry
}

// applyThrough applies a region's entries in order, up to the last that matches.
func (b *backlog) applyThrough(region Region, match func(*logEntry) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entries := b.entries[region.Meta.Id]
	for last, entry := range slices.Backward(entries) {
		if match(entry) {
			for _, due := range entries[:last+1] {
				due.apply()
			}
			b.entries[region.Meta.Id] = slices.Delete(entries, 0, last+1)
			return
		}
	}
}

// logDisk writes the Raft log one batch at a time. What arrives during a batch shares the next.
type logDisk struct {
	mu        sync.Mutex
	drainedAt time.Time
}

// append returns how long a new entry takes to be persisted.
func (d *logDisk) append(batchTime time.Duration) time.Duration {
	if batchTime == 0 {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	takes := max(0, d.drainedAt.Sub(now))
	if takes <= batchTime {
		takes += batchTime
	}
	d.drainedAt = now.Add(takes)
	return takes
}

func (d *logDisk) timeToDrain() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return max(0, time.Until(d.drainedAt))
}
