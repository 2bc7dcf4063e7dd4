package cluster

import (
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// PD evicts about 300 leaders a second.
	scheduleInterval  = 50 * time.Millisecond
	evictionsPerRound = 15
	operatorLifetime  = time.Minute
	// A scheduler that has had nothing to do looks only every 5 s.
	inspectionsPerIdleRound = 50
	// From this score on PD has the other stores wake the slow store's followers, at most this often.
	awakeningScore    = 80
	awakeningInterval = 10 * time.Minute
)

// scheduler moves leaders as PD does: by asking them, again and again.
type scheduler struct {
	started sync.Once

	mu            sync.Mutex
	evicted       map[uint64]bool
	transfers     map[uint64]transfer // By region.
	slowScores    map[uint64]uint64
	slowStore     uint64 // The one store that is evicted for its score, or 0.
	slowNoticedAt time.Time
	awakenedAt    time.Time
}

type transfer struct {
	target  uint64
	expires time.Time
}

// Evict has PD move the store's leaders away until Readmit. Unlike MoveLeaders it takes time, and
// needs a PD leader and the store's raftstore.
func (s *Store) Evict() { s.cluster.schedule(func(pd *scheduler) { pd.evicted[s.ID] = true }) }

// Readmit ends an eviction, whether by Evict or for the store's slow score.
func (s *Store) Readmit() {
	s.cluster.schedule(func(pd *scheduler) {
		delete(pd.evicted, s.ID)
		if pd.slowStore == s.ID {
			pd.slowStore = 0
		}
	})
}

// RequestTransfer has PD ask a region's leader, for a minute, to hand over to the replica on a store.
func (c *Cluster) RequestTransfer(regionID, storeID uint64) {
	c.schedule(func(pd *scheduler) { pd.transfers[regionID] = transfer{storeID, time.Now().Add(operatorLifetime)} })
}

func (c *Cluster) hearSlowScore(storeID, score uint64) {
	c.schedule(func(pd *scheduler) {
		pd.slowScores[storeID] = score
		if score == worstSlowScore && pd.slowStore == 0 {
			pd.slowStore, pd.slowNoticedAt = storeID, time.Now().Add(rand.N(inspectionsPerIdleRound*c.config.InspectInterval))
		}
		if score >= awakeningScore && time.Since(pd.awakenedAt) > awakeningInterval {
			pd.awakenedAt = time.Now()
			nextHeartbeat := rand.N(inspectionsPerStoreHeartbeat * c.config.InspectInterval)
			time.AfterFunc(nextHeartbeat, func() { c.regions.AwakenFollowersOf(storeID) })
		}
	})
}

// evictions gives each store that Evict has named its key ranges: one, of all keys.
func (pd *scheduler) evictions() map[uint64][]map[string]string {
	pd.mu.Lock()
	defer pd.mu.Unlock()
	ranges := map[uint64][]map[string]string{}
	for storeID := range pd.evicted {
		ranges[storeID] = []map[string]string{{"start-key": "", "end-key": ""}}
	}
	return ranges
}

func (pd *scheduler) slowScoreOf(storeID uint64) uint64 {
	pd.mu.Lock()
	defer pd.mu.Unlock()
	return max(bestSlowScore, pd.slowScores[storeID])
}

// schedule changes what the scheduler is to do. It runs only in a cluster that has given it work.
func (c *Cluster) schedule(change func(*scheduler)) {
	pd := &c.scheduler
	pd.mu.Lock()
	defer pd.mu.Unlock()
	pd.started.Do(func() {
		pd.evicted, pd.transfers, pd.slowScores = map[uint64]bool{}, map[uint64]transfer{}, map[uint64]uint64{}
		go func() {
			for sleep(c.life, scheduleInterval) == nil {
				if c.pdServes() {
					c.schedule(c.moveLeaders)
				}
			}
		}()
	})
	change(pd)
}

func (c *Cluster) moveLeaders(pd *scheduler) {
	maps.DeleteFunc(pd.transfers, func(regionID uint64, t transfer) bool {
		return time.Now().After(t.expires) || c.regions.ByID(regionID).Leader.GetStoreId() == t.target ||
			c.regions.HandOver(regionID, func(storeID uint64) bool { return storeID == t.target })
	})
	if len(pd.evicted) == 0 && pd.slowStore == 0 {
		return
	}
	noticed := time.Now().After(pd.slowNoticedAt)
	mayLead := func(storeID uint64) bool { return !pd.evicted[storeID] && !(noticed && storeID == pd.slowStore) }
	moved := 0
	for _, region := range c.regions.Select(func(r Region) bool { return r.Leader != nil && !mayLead(r.Leader.StoreId) }) {
		if moved < evictionsPerRound && c.regions.HandOver(region.Meta.Id, mayLead) {
			moved++
		}
	}
}
