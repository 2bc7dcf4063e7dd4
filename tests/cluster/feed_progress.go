package cluster

import (
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/tikv/client-go/v2/oracle"
)

// Now returns a new timestamp, as PD would.
func (c *Cluster) Now() uint64 {
	now := c.clock.allocate(1)
	return oracle.ComposeTS(now.Physical, now.Logical)
}

// followRegions ends the subscriptions of regions that have moved or split, and advances the rest.
func (s *feedService) followRegions() {
	ticker := time.NewTicker(s.cluster.config.ResolvedTSInterval)
	defer ticker.Stop()
	changed := s.cluster.regions.Changed()
	for {
		select {
		case <-s.life.Done():
			return
		case <-changed:
			changed = s.cluster.regions.Changed()
			s.hub.locked(s.verifySubscriptions)
		case <-ticker.C:
			s.advance()
		}
	}
}

func (s *feedService) verifySubscriptions() {
	for f := range s.feeds {
		for _, sub := range f.subscriptions {
			if sub.observing {
				sub.verify(s.cluster.regions.ByID(sub.regionID))
			}
		}
	}
}

// advance sends resolved timestamps. It needs PD for the time, and each region's quorum.
func (s *feedService) advance() {
	idle := false
	s.hub.locked(func() { idle = len(s.feeds) == 0 })
	if idle || s.Faults().Silent || !s.condition.Load().unappliedSince.IsZero() || !s.cluster.pdServes() {
		return
	}
	now := s.cluster.Now()
	oldestLocks := map[uint64]uint64{}
	for _, lock := range s.hub.journal.Fence(now) {
		regionID := s.cluster.RegionOf(lock.Key).Meta.Id
		if oldest, found := oldestLocks[regionID]; !found || lock.StartTs < oldest {
			oldestLocks[regionID] = lock.StartTs
		}
	}
	s.hub.locked(func() {
		for f := range s.feeds {
			f.advance(now, oldestLocks)
		}
	})
}

func (f *feed) advance(now uint64, oldestLocks map[uint64]uint64) {
	type batchID struct{ requestID, ts uint64 }
	batches := map[batchID][]uint64{}
	table, multiplexed, batched := f.service.cluster.regions, f.isMultiplexed(), !isBefore(f.ClientVersion, 4, 0, 8)
	for _, sub := range f.subscriptions {
		region := table.ByID(sub.regionID)
		if !sub.initialized || !sub.verify(region) || !table.HasQuorum(region) {
			continue
		}
		ts := now
		if oldest, locked := oldestLocks[sub.regionID]; locked {
			ts = min(ts, oldest)
		}
		sub.resolvedTS = max(sub.resolvedTS, ts)
		if !batched {
			f.post(&cdcpb.Event{RegionId: sub.regionID, RequestId: sub.requestID, Event: &cdcpb.Event_ResolvedTs{ResolvedTs: sub.resolvedTS}})
			continue
		}
		id := batchID{ts: sub.resolvedTS}
		if multiplexed {
			id.requestID = sub.requestID
		}
		batches[id] = append(batches[id], sub.regionID)
	}
	for id, regionIDs := range batches {
		f.postMessage(&cdcpb.ChangeDataEvent{ResolvedTs: &cdcpb.ResolvedTs{Regions: regionIDs, Ts: id.ts, RequestId: id.requestID}})
	}
}
