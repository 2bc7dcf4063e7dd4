package cluster

import (
	"bytes"
	"slices"
	"sync"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/errorpb"

	"tikv-sidecar/tests/cluster/internal/storage"
)

// FeedStats counts what a store's change feeds have met, over all its runs.
type FeedStats struct {
	Registrations    int
	Busy             int // Registrations that found too many scans outstanding.
	OutstandingScans int // Running or waiting for a slot.
}

// feedHub brings each write to its region's subscriptions. Its mutex guards the feeds of all
// stores, and is taken after the storage's and before the region table's.
type feedHub struct {
	journal      *storage.Storage // Only its journal is used, which outlives Close.
	onePerRegion bool

	mu        sync.Mutex
	observers map[uint64][]*subscription // By region.
	stats     map[uint64]*FeedStats      // By store.
}

type subscriptionID struct{ requestID, regionID uint64 }

type subscription struct {
	subscriptionID
	feed    *feed
	request *cdcpb.ChangeDataRequest

	observing   bool // Its scan has begun.
	initialized bool
	ended       bool
	resolvedTS  uint64
}

func (c *Cluster) startFeedHub() {
	c.feeds.journal, c.feeds.onePerRegion = c.storage, isBefore(c.config.StoreVersion, 7, 3, 0)
	c.feeds.observers, c.feeds.stats = map[uint64][]*subscription{}, map[uint64]*FeedStats{}
	c.storage.Observe(c.announceRow)
}

// FeedStats returns the store's counts.
func (s *Store) FeedStats() (stats FeedStats) {
	s.cluster.feeds.locked(func() { stats = *s.cluster.feeds.statsOf(s.ID) })
	return stats
}

// CountRegistrations returns how many registrations have reached any store.
func (c *Cluster) CountRegistrations() (total int) {
	for _, store := range c.Stores() {
		total += store.FeedStats().Registrations
	}
	return total
}

func (h *feedHub) locked(action func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	action()
}

func (h *feedHub) statsOf(storeID uint64) *FeedStats {
	if h.stats[storeID] == nil {
		h.stats[storeID] = &FeedStats{}
	}
	return h.stats[storeID]
}

func (c *Cluster) announceRow(row *storage.Row) {
	c.feeds.mu.Lock()
	defer c.feeds.mu.Unlock()
	if len(c.feeds.observers) == 0 {
		return
	}
	key := storage.EncodeKey(row.Key)
	region := c.regions.ByKey(key)
	for _, sub := range slices.Clone(c.feeds.observers[region.Meta.Id]) {
		switch {
		case !sub.verify(region) || !sub.covers(key):
		case sub.feed.service.queuedBytes+row.Size() > feedMemoryQuota:
			sub.fail(&cdcpb.Error{Congested: &cdcpb.Congested{RegionId: sub.regionID}})
		default:
			sub.postRows(row)
		}
	}
}

func (s *subscription) covers(key []byte) bool {
	start, end := s.request.StartKey, s.request.EndKey
	return bytes.Compare(start, key) <= 0 && (len(end) == 0 || bytes.Compare(key, end) < 0)
}

// verify fails the subscription unless its store leads the region in the epoch that it asked for.
func (s *subscription) verify(region Region) bool {
	store := s.feed.service.Store
	switch {
	case region.PeerOn(store.ID) == nil:
		s.fail(&cdcpb.Error{RegionNotFound: &errorpb.RegionNotFound{RegionId: s.regionID}})
	case region.Leader.GetStoreId() != store.ID:
		s.fail(&cdcpb.Error{NotLeader: &errorpb.NotLeader{RegionId: s.regionID, Leader: region.Leader}})
	case region.Meta.RegionEpoch.Version != s.request.RegionEpoch.GetVersion():
		s.fail(&cdcpb.Error{EpochNotMatch: store.epochNotMatch(region).EpochNotMatch})
	}
	return !s.ended
}

func (s *subscription) postRows(rows ...*storage.Row) {
	entries := &cdcpb.Event_Entries_{Entries: &cdcpb.Event_Entries{Entries: rows}}
	s.feed.post(&cdcpb.Event{RegionId: s.regionID, RequestId: s.requestID, Event: entries})
}

func (s *subscription) fail(reason *cdcpb.Error) {
	s.feed.post(&cdcpb.Event{RegionId: s.regionID, RequestId: s.requestID, Event: &cdcpb.Event_Error{Error: reason}})
	s.end()
}

func (s *subscription) end() {
	s.ended = true
	delete(s.feed.subscriptions, s.feed.keyOf(s.subscriptionID))
	observers := s.feed.service.hub.observers
	observers[s.regionID] = slices.DeleteFunc(observers[s.regionID], func(other *subscription) bool { return other == s })
	if len(observers[s.regionID]) == 0 {
		delete(observers, s.regionID)
	}
}
