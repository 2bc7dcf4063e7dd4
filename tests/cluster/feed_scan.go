package cluster

import (
	"math"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"

	"tikv-sidecar/tests/cluster/internal/storage"
)

// TiKV's default limits for the incremental scans of one store.
const (
	scanSlots           = 6
	maxOutstandingScans = 10_000
	scanKiBPerSecond    = 128 << 10
)

// runScans is one scan slot.
func (s *feedService) runScans() {
	finish := func() { s.hub.statsOf(s.ID).OutstandingScans-- }
	for {
		select {
		case sub := <-s.scans:
			s.scan(sub)
			s.hub.locked(finish)
		case <-s.life.Done():
			if len(s.scans) == 0 {
				return
			}
		}
	}
}

// scan sends what a subscription has missed. Live rows flow from its snapshot on, and so overtake it.
func (s *feedService) scan(sub *subscription) {
	ctx := sub.feed.ctx
	if s.waitWhile(ctx, func(f Faults) bool { return f.ScansHang || f.Silent || f.RaftStalled }) != nil {
		return
	}
	region := s.cluster.regions.ByID(sub.regionID)
	observing := false
	rows := s.hub.journal.ChangesSince(sub.request.CheckpointTs, region.Meta.StartKey, region.Meta.EndKey, func() {
		s.hub.mu.Lock()
		defer s.hub.mu.Unlock()
		if observing = !sub.ended && sub.verify(s.cluster.regions.ByID(sub.regionID)); observing {
			sub.observing = true
			s.hub.observers[sub.regionID] = append(s.hub.observers[sub.regionID], sub)
		}
	})
	if !observing {
		return
	}
	time.Sleep(s.cluster.config.ScanTime)
	for _, row := range rows {
		if !sub.covers(storage.EncodeKey(row.Key)) {
			continue
		}
		if kib := row.Size() >> 10; kib > 0 {
			wait, _ := s.scanBytes.join(max(1, scanKiBPerSecond/kib), math.MaxInt16)
			sleep(ctx, wait)
		}
		sub.feed.waitForRoom()
		s.hub.locked(func() {
			if !sub.ended {
				sub.postRows(row)
			}
		})
	}
	s.hub.locked(func() {
		if !sub.ended {
			sub.initialized = true
			sub.postRows(&storage.Row{Type: cdcpb.Event_INITIALIZED})
		}
	})
}
