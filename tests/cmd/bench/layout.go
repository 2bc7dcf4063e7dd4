package main

import (
	"bytes"
	"fmt"
	"sort"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/util/codec"

	"tikv-sidecar/tests/stub"
)

// A layout is the shape of the backend's cluster. Regions are worked out from their index, so a
// million cost nothing to keep. Stores and regions are both indexed from 0.
type layout struct{ Stores, Regions int }

const (
	replicas     = 3
	idsPerRegion = 1 + replicas // Its own and its peers'.
)

func regionID(index int) uint64 { return stub.RegionID + uint64(index)*idsPerRegion }

func regionPrefix(index int) []byte { return fmt.Appendf(nil, "r%07d/", index) }

// boundary is where a region starts, encoded as for transactions. The key space's ends are empty.
func (l layout) boundary(index int) []byte {
	if index == 0 || index == l.Regions {
		return nil
	}
	return codec.EncodeBytes(nil, regionPrefix(index))
}

func (l layout) indexOfKey(encoded []byte) int {
	return sort.Search(l.Regions-1, func(i int) bool { return bytes.Compare(encoded, l.boundary(i+1)) < 0 })
}

func (l layout) indexOfID(id uint64) (index int, exists bool) {
	index = int((id - stub.RegionID) / idsPerRegion)
	return index, index < l.Regions && regionID(index) == id
}

// peer returns one of a region's replicas, of which the first leads.
func (l layout) peer(index, replica int) *metapb.Peer {
	return &metapb.Peer{Id: regionID(index) + 1 + uint64(replica), StoreId: uint64((index+replica)%l.Stores) + 1}
}

// ledBy returns the index of a store's nth region, counting round and round.
func (l layout) ledBy(store, n int) int { return store + n%(l.Regions/l.Stores)*l.Stores }

func (l layout) region(index int) *pdpb.Region {
	meta := &metapb.Region{
		Id: regionID(index), StartKey: l.boundary(index), EndKey: l.boundary(index + 1),
		RegionEpoch: stub.LeaderContext().RegionEpoch,
	}
	for replica := range min(replicas, l.Stores) {
		meta.Peers = append(meta.Peers, l.peer(index, replica))
	}
	return &pdpb.Region{Region: meta, Leader: meta.Peers[0]}
}

// aim addresses a request to a region's leader.
func (l layout) aim(request *kvrpcpb.Context, index int) {
	request.RegionId, request.Peer = regionID(index), l.peer(index, 0)
}
