package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pingcap/kvproto/pkg/metapb"
)

// AddStore starts a store that holds no region yet.
func (c *Cluster) AddStore() (*Store, error) { return c.addStoreOnNewPort(nil) }

// AddTiFlash starts a store labelled as TiFlash. It never gets a region.
func (c *Cluster) AddTiFlash() (*Store, error) {
	return c.addStoreOnNewPort([]*metapb.StoreLabel{{Key: "engine", Value: "tiflash"}})
}

// AddStoreAt starts an empty store at an address that another has left. Requests that were meant
// for the old store get StoreNotMatch.
func (c *Cluster) AddStoreAt(addr string) (*Store, error) { return c.addStore(addr, nil) }

// StartStrangerAt starts a store of another cluster, which PD does not list, at an address that a
// store has left.
func (c *Cluster) StartStrangerAt(addr string) (*Store, error) {
	const firstStrangerID = 900
	c.mu.Lock()
	defer c.mu.Unlock()
	stranger := &Store{ID: uint64(firstStrangerID + len(c.strangers)), cluster: c, addr: addr}
	c.strangers = append(c.strangers, stranger)
	return stranger, stranger.Start()
}

func (c *Cluster) addStoreOnNewPort(labels []*metapb.StoreLabel) (*Store, error) {
	addr, err := c.newAddr()
	if err != nil {
		return nil, err
	}
	return c.addStore(addr, labels)
}

func (c *Cluster) addStore(addr string, labels []*metapb.StoreLabel) (*Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	store := &Store{ID: uint64(len(c.stores) + 1), cluster: c, addr: addr, labels: labels}
	if err := store.Start(); err != nil {
		return nil, err
	}
	c.stores = append(c.stores, store)
	return store, nil
}

// MoveAddress restarts the store on a new port, which PD learns at once.
func (s *Store) MoveAddress() error {
	addr, err := s.cluster.newAddr()
	if err != nil {
		return err
	}
	s.Stop()
	s.mu.Lock()
	s.addr = addr
	s.mu.Unlock()
	return s.Start()
}

// Remove moves the store's leaders and replicas to other stores, stops it and makes it a tombstone.
func (s *Store) Remove() error {
	heirs := slices.DeleteFunc(s.cluster.Stores(), func(heir *Store) bool {
		return heir == s || !heir.IsRunning() || len(heir.labels) > 0
	})
	s.MoveLeaders()
	for _, region := range s.cluster.regions.Select(func(r Region) bool { return r.PeerOn(s.ID) != nil }) {
		heir := slices.IndexFunc(heirs, func(heir *Store) bool { return region.PeerOn(heir.ID) == nil })
		if heir < 0 {
			return fmt.Errorf("no store can take over the replica of region %d", region.Meta.Id)
		}
		if err := s.cluster.MovePeer(region.Meta.Id, s.ID, heirs[heir].ID); err != nil {
			return err
		}
	}
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tombstone = true
	return nil
}

// SetVersion changes the release that PD lists for the store, and nothing of how it behaves.
func (s *Store) SetVersion(version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version = &version
}

// Meta returns the store as PD lists it.
func (s *Store) Meta() *metapb.Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	addr := s.cluster.advertised(s.Name(), s.addr)
	meta := &metapb.Store{
		Id: s.ID, Address: addr, PeerAddress: addr, Labels: s.labels,
		Version: *cmp.Or(s.version, &s.cluster.config.StoreVersion), NodeState: metapb.NodeState_Serving,
	}
	if s.tombstone {
		meta.State, meta.NodeState = metapb.StoreState_Tombstone, metapb.NodeState_Removed
	}
	return meta
}
