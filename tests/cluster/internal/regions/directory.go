package regions

import (
	"bytes"
	"sync"
)

// Directory is what PD has heard from region heartbeats. Nobody reports a lost leadership, so it
// names the old leader throughout an election. A lookup that finds nothing gives a zero Region.
type Directory struct {
	mu    sync.RWMutex
	index index
}

func (d *Directory) hear(heartbeats []Region) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, region := range heartbeats {
		if region.Leader != nil && region.revision > d.index.byID[region.Meta.Id].revision {
			d.index.put(region)
		}
	}
}

// ByID returns the region with an id.
func (d *Directory) ByID(id uint64) Region {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.index.byID[id]
}

// ByKey returns the region that holds a key.
func (d *Directory) ByKey(key []byte) Region {
	d.mu.RLock()
	defer d.mu.RUnlock()
	region, _ := d.index.containing(key)
	return region
}

// BeforeKey returns the left neighbour of the region that holds a key.
func (d *Directory) BeforeKey(key []byte) Region {
	d.mu.RLock()
	defer d.mu.RUnlock()
	region, ok := d.index.containing(key)
	if ok {
		region, _ = d.index.before(region)
	}
	return region
}

// Scan returns the regions that overlap [start, end). An empty end or a limit below 1 is no bound.
func (d *Directory) Scan(start, end []byte, limit int) []Region {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var found []Region
	d.index.ascend(start, func(region Region) bool {
		if len(end) > 0 && bytes.Compare(region.Meta.StartKey, end) >= 0 {
			return false
		}
		found = append(found, region)
		return len(found) != limit
	})
	return found
}
