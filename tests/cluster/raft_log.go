package cluster

import (
	"slices"
	"sync"
	"time"
)

// firstLogIndex is where TiKV begins a region's log.
const firstLogIndex = 5

// backlog holds the writes that are committed, and that their leader has not applied yet. Whoever
// leads next applies them before it serves anything.
type backlog struct {
	mu      sync.Mutex
	lengths map[uint64]uint64      // By region: how many writes its log has had.
	entries map[uint64][]*logEntry // By region, oldest first.
}

type logEntry struct {
	index  uint64
	leader *storeProcess
	write  any
	apply  func() // Only the first call counts.
	// All replicas share one storage. Once a follower has applied the entry, this is what the leader
	// still shows.
	before *beforeImage
}

func newBacklog() *backlog {
	return &backlog{lengths: map[uint64]uint64{}, entries: map[uint64][]*logEntry{}}
}

func (b *backlog) add(region Region, leader *storeProcess, write any, apply func()) *logEntry {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := region.Meta.Id
	b.lengths[id]++
	entry := &logEntry{index: firstLogIndex + b.lengths[id], leader: leader, write: write, apply: sync.OnceFunc(apply)}
	b.entries[id] = append(b.entries[id], entry)
	return entry
}

// skip counts a write that its leader applies at once, after all that came before it.
func (b *backlog) skip(region Region) {
	b.applyThrough(region, func(*logEntry) bool { return true })
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lengths[region.Meta.Id]++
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

// applyAtFollower applies all of a region's entries, but not for their leader.
func (b *backlog) applyAtFollower(region Region) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range b.entries[region.Meta.Id] {
		if entry.before == nil {
			entry.before = entry.leader.cluster.imageBefore(entry.write, region)
			entry.apply()
		}
	}
}

// staleAnswer is the leader's response to a read of what only followers have applied, or nil.
func (b *backlog) staleAnswer(region Region, cmd command, read any) any {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range b.entries[region.Meta.Id] {
		if response := entry.before.answer(cmd, read); response != nil {
			return response
		}
	}
	return nil
}

// progress returns where a region's log ends, and how far a store has applied it.
func (b *backlog) progress(regionID uint64, store *Store) (last, applied uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last = firstLogIndex + b.lengths[regionID]
	for _, entry := range b.entries[regionID] {
		if entry.leader.Store == store {
			return last, entry.index - 1
		}
	}
	return last, last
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
