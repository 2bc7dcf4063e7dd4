package regions

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/metapb"
)

const (
	replicas = 3
	// Region and peer ids start well above store ids, so that mixing them up cannot pass a test.
	firstID = 1000
)

// Table is the true state of all regions.
type Table struct {
	Directory Directory

	mu         sync.RWMutex
	index      index
	timing     Timing
	absent     map[uint64]absence   // By store.
	vacancies  map[uint64]*vacancy  // By region.
	activities map[uint64]activity  // By region. One that is missing has had none since the start.
	stirred    map[uint64]time.Time // By peer: when a request last woke a follower whose leader was sound.
	started    time.Time
	nextReview time.Time // Zero unless a review of the vacancies is due.
	closed     bool
	lastID     uint64
	revision   uint64
	changed    chan struct{}
}

// NewTable makes a region for each gap between the sorted split keys. Region i is led by the store at
// firstLeader(i), modulo the number of stores, and has its other replicas on the stores that follow.
func NewTable(splitKeys [][]byte, storeIDs []uint64, firstLeader func(i int) int, timing Timing) *Table {
	t := &Table{
		Directory:  Directory{index: newIndex()},
		index:      newIndex(),
		timing:     timing,
		absent:     map[uint64]absence{},
		vacancies:  map[uint64]*vacancy{},
		activities: map[uint64]activity{},
		stirred:    map[uint64]time.Time{},
		started:    time.Now(),
		lastID:     firstID - 1,
		changed:    make(chan struct{}),
	}
	bounds := slices.Concat([][]byte{nil}, splitKeys, [][]byte{nil})
	for i := range len(bounds) - 1 {
		meta := &metapb.Region{
			Id:          t.newID(),
			StartKey:    bounds[i],
			EndKey:      bounds[i+1],
			RegionEpoch: &metapb.RegionEpoch{ConfVer: replicas, Version: 1},
		}
		for replica := range min(replicas, len(storeIDs)) {
			meta.Peers = append(meta.Peers, t.newPeer(storeIDs[(firstLeader(i)+replica)%len(storeIDs)]))
		}
		t.put(Region{Meta: meta, Leader: meta.Peers[0]})
	}
	t.InformPD()
	return t
}

// Close ends the elections.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

// ByKey returns the region that holds a key.
func (t *Table) ByKey(key []byte) Region {
	t.mu.RLock()
	defer t.mu.RUnlock()
	region, _ := t.index.containing(key)
	return region
}

// ByID returns the region with an id, or a zero Region.
func (t *Table) ByID(id uint64) Region {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.byID[id]
}

// LeftNeighbour returns the region that ends where the given one starts.
func (t *Table) LeftNeighbour(region Region) (Region, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.before(region)
}

// Select returns the regions that match, in key order.
func (t *Table) Select(match func(Region) bool) []Region {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.selectLocked(match)
}

// Changed returns a channel that is closed at the next change of a leader or of a store's life.
func (t *Table) Changed() <-chan struct{} {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.changed
}

// SetHeartbeatDelay changes how late PD learns of later changes.
func (t *Table) SetHeartbeatDelay(delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timing.HeartbeatDelay = delay
}

// InformPD makes every leader send its heartbeat now.
func (t *Table) InformPD() {
	t.Directory.hear(t.Select(func(Region) bool { return true }))
}

// Split cuts the region that holds a key at that key. As in TiKV, the right half keeps the id.
func (t *Table) Split(key []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	right, _ := t.index.containing(key)
	if bytes.Equal(right.Meta.StartKey, key) {
		return fmt.Errorf("region %d already starts at that key", right.Meta.Id)
	}
	if !t.hasLivingLeader(right) {
		return fmt.Errorf("region %d has no living leader", right.Meta.Id)
	}
	old := right.Meta
	epoch := &metapb.RegionEpoch{ConfVer: old.RegionEpoch.ConfVer, Version: old.RegionEpoch.Version + 1}
	left := Region{Meta: &metapb.Region{Id: t.newID(), StartKey: old.StartKey, EndKey: key, RegionEpoch: epoch}}
	for _, peer := range old.Peers {
		left.Meta.Peers = append(left.Meta.Peers, t.newPeer(peer.StoreId))
	}
	left.Leader = left.PeerOn(right.Leader.StoreId)
	right.Meta = &metapb.Region{Id: old.Id, StartKey: key, EndKey: old.EndKey, RegionEpoch: epoch, Peers: old.Peers}
	t.publish([]Region{left, right})
	return nil
}

// MovePeer replaces a region's replica on one store by a new one on another. If the old replica
// led the region, the new one does.
func (t *Table) MovePeer(regionID, from, to uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	region := t.index.byID[regionID]
	removed := region.PeerOn(from)
	if removed == nil || region.PeerOn(to) != nil {
		return fmt.Errorf("region %d needs a peer on store %d and none on store %d", regionID, from, to)
	}
	old, added := region.Meta, t.newPeer(to)
	peers := slices.Clone(old.Peers)
	peers[slices.Index(peers, removed)] = added
	// Adding and removing are a configuration change each.
	epoch := &metapb.RegionEpoch{ConfVer: old.RegionEpoch.ConfVer + 2, Version: old.RegionEpoch.Version}
	region.Meta = &metapb.Region{Id: old.Id, StartKey: old.StartKey, EndKey: old.EndKey, RegionEpoch: epoch, Peers: peers}
	if region.Leader == removed {
		region = t.install(region, added)
	}
	t.publish([]Region{region})
	return nil
}

func (t *Table) selectLocked(match func(Region) bool) []Region {
	var found []Region
	t.index.ascend(nil, func(region Region) bool {
		if match(region) {
			found = append(found, region)
		}
		return true
	})
	return found
}

func (t *Table) newID() uint64 {
	t.lastID++
	return t.lastID
}

func (t *Table) newPeer(storeID uint64) *metapb.Peer {
	return &metapb.Peer{Id: t.newID(), StoreId: storeID}
}

func (t *Table) put(region Region) Region {
	t.revision++
	region.revision = t.revision
	t.index.put(region)
	return region
}

// publish makes changes true at once, and known to PD after the heartbeat delay.
func (t *Table) publish(changes []Region) {
	for i, region := range changes {
		changes[i] = t.put(region)
	}
	t.announceChange()
	if t.timing.HeartbeatDelay == 0 {
		t.Directory.hear(changes)
		return
	}
	time.AfterFunc(t.timing.HeartbeatDelay, func() { t.Directory.hear(changes) })
}

// after runs a step under the lock, unless the table is closed by then.
func (t *Table) after(delay time.Duration, step func()) {
	time.AfterFunc(delay, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.closed {
			step()
		}
	})
}

func (t *Table) announceChange() {
	close(t.changed)
	t.changed = make(chan struct{})
}
