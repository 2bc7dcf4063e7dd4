// Package regions keeps the truth about regions and their leaders, and PD's delayed copy of it.
package regions

import (
	"bytes"

	"github.com/google/btree"
	"github.com/pingcap/kvproto/pkg/metapb"
)

// Region is a snapshot of one region. The messages that it points to are never changed.
type Region struct {
	Meta   *metapb.Region
	Leader *metapb.Peer // Nil during an election. It may be on a dead store.

	hibernating bool   // By Table.Hibernate. One that sleeps for want of requests is not marked.
	deposed     uint64 // The store that led before the running election.
	revision    uint64 // Stands for term and epoch, by which PD discards old heartbeats.
}

// PeerOn returns the region's peer on a store, or nil.
func (r Region) PeerOn(storeID uint64) *metapb.Peer {
	for _, peer := range r.Meta.GetPeers() {
		if peer.StoreId == storeID {
			return peer
		}
	}
	return nil
}

// Contains reports whether a key, in the encoding of the boundaries, lies in the region.
func (r Region) Contains(key []byte) bool {
	return bytes.Compare(r.Meta.StartKey, key) <= 0 &&
		(len(r.Meta.EndKey) == 0 || bytes.Compare(key, r.Meta.EndKey) < 0)
}

// index finds regions by id and by key. It orders them by end key, which an id keeps for ever,
// because a split gives the new id to the left half.
type index struct {
	byID  map[uint64]Region
	byEnd *btree.BTreeG[boundary]
}

type boundary struct {
	end      []byte // Empty means the end of the key space.
	regionID uint64
}

func newIndex() index {
	less := func(a, b boundary) bool {
		return len(a.end) != 0 && (len(b.end) == 0 || bytes.Compare(a.end, b.end) < 0)
	}
	return index{byID: map[uint64]Region{}, byEnd: btree.NewG(32, less)}
}

func (x index) put(region Region) {
	if _, known := x.byID[region.Meta.Id]; !known {
		x.byEnd.ReplaceOrInsert(boundary{region.Meta.EndKey, region.Meta.Id})
	}
	x.byID[region.Meta.Id] = region
}

// ascend visits in key order the regions that end after the key, until visit returns false.
func (x index) ascend(key []byte, visit func(Region) bool) {
	successor := append(bytes.Clone(key), 0)
	x.byEnd.AscendGreaterOrEqual(boundary{end: successor}, func(b boundary) bool {
		return visit(x.byID[b.regionID])
	})
}

func (x index) containing(key []byte) (found Region, ok bool) {
	x.ascend(key, func(region Region) bool {
		if region.Contains(key) {
			found, ok = region, true
		}
		return false
	})
	return found, ok
}

func (x index) before(region Region) (Region, bool) {
	if len(region.Meta.StartKey) == 0 {
		return Region{}, false
	}
	left, ok := x.byEnd.Get(boundary{end: region.Meta.StartKey})
	return x.byID[left.regionID], ok
}
