package cluster

import (
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"

	"tikv-sidecar/tests/cluster/internal/regions"
	"tikv-sidecar/tests/cluster/internal/storage"
)

// Region is a snapshot of a region's true state, which PD may not know yet.
type Region = regions.Region

// RegionOf returns the region that holds a transactional key, or one made by Key.
func (c *Cluster) RegionOf(key []byte) Region { return c.regions.ByKey(storage.EncodeKey(key)) }

// RequestContext addresses the replica on a store of the region that holds a key.
func (c *Cluster) RequestContext(key []byte, storeID uint64) kvrpcpb.Context {
	region := c.RegionOf(key)
	return kvrpcpb.Context{RegionId: region.Meta.Id, RegionEpoch: region.Meta.RegionEpoch, Peer: region.PeerOn(storeID)}
}

// Split starts a new region at a transactional key. A raw client sees the boundary in its encoded
// form, and so just after the key's first 8 bytes.
func (c *Cluster) Split(key []byte) error { return c.regions.Split(storage.EncodeKey(key)) }

// TransferLeader makes a region's replica on a store its leader.
func (c *Cluster) TransferLeader(regionID, storeID uint64) error {
	return c.regions.TransferLeader(regionID, storeID)
}

// MovePeer replaces a region's replica on one store by one on another, leadership included.
func (c *Cluster) MovePeer(regionID, fromStore, toStore uint64) error {
	return c.regions.MovePeer(regionID, fromStore, toStore)
}

// Hibernate puts all regions to sleep. The followers of a sleeping region miss their leader only once
// a request reaches one of them, or their connection to its store breaks.
func (c *Cluster) Hibernate() { c.regions.Hibernate() }

// SetHeartbeatDelay changes how late PD learns of later changes.
func (c *Cluster) SetHeartbeatDelay(delay time.Duration) { c.regions.SetHeartbeatDelay(delay) }

// InformPD brings PD up to date at once.
func (c *Cluster) InformPD() { c.regions.InformPD() }

// LedRegions returns the regions whose replicas take this store for their leader.
func (s *Store) LedRegions() []Region {
	return s.cluster.regions.Select(func(r Region) bool { return r.Leader.GetStoreId() == s.ID })
}

// MoveLeaders gives the store's regions to other replicas at once, and returns how many moved.
func (s *Store) MoveLeaders() int { return s.cluster.regions.MoveLeaders(s.ID) }

// DeposeLeaders leaves the store's regions in an election that lasts until MoveLeaders.
func (s *Store) DeposeLeaders() { s.cluster.regions.DeposeLeaders(s.ID) }
