// Package cluster simulates a TiKV cluster, PD included, on real loopback sockets, with faults that
// can be switched while it runs. It is built on upstream's protocol stubs and knows nothing of the
// sidecar. docs/contributors/testing.md says what it models.
package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"tikv-sidecar/tests/cluster/internal/etcd"
	"tikv-sidecar/tests/cluster/internal/regions"
	"tikv-sidecar/tests/cluster/internal/storage"
	"tikv-sidecar/tests/harness/ports"
)

// Cluster is a running simulated cluster. All its methods are safe for concurrent use.
type Cluster struct {
	ID uint64

	config    Config
	ports     *ports.Block
	etcd      *etcd.Server
	regions   *regions.Table
	clock     timestampOracle
	counters  counters
	feeds     feedHub
	pd        pdGroup
	trust     trust
	scheduler scheduler
	backlog   *backlog

	life context.Context
	end  context.CancelFunc

	// storageMu keeps Close from freeing the storage under a request that outlived its store.
	storageMu sync.RWMutex
	storage   *storage.Storage

	mu         sync.Mutex
	stores     []*Store
	strangers  []*Store    // Stores of other clusters.
	pdLeader   *PDMember   // Nil while PD has none.
	pdElection *time.Timer // Nil unless its leader is gone and still named.
	usedPorts  int
}

// Start starts a cluster and returns once it serves.
func Start(config Config) (*Cluster, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	block, err := ports.Reserve()
	if err != nil {
		return nil, err
	}
	// Like a real id, it needs most of 64 bits.
	c := &Cluster{ID: 7<<60 | rand.Uint64()>>4, config: config, ports: block, backlog: newBacklog()}
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.start(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start() (err error) {
	if c.storage, err = storage.New(c.config.isAPIV2()); err != nil {
		return err
	}
	if c.config.TLS != nil {
		c.TrustOnly(c.config.TLS)
	}
	c.startFeedHub()
	storeIDs := make([]uint64, c.config.Stores)
	for i := range storeIDs {
		storeIDs[i] = uint64(i + 1)
	}
	firstLeader := func(i int) int { return i % c.config.Regions }
	c.regions = regions.NewTable(c.config.initialSplitKeys(), storeIDs, firstLeader, c.config.timing())
	etcdClientAddr, _ := c.newAddr()
	etcdPeerAddr, _ := c.newAddr()
	if c.etcd, err = etcd.Start(etcdClientAddr, etcdPeerAddr); err != nil {
		return err
	}
	for range storeIDs {
		if _, err := c.AddStore(); err != nil {
			return err
		}
	}
	return c.foundPD()
}

// Close stops every server and the etcd process.
func (c *Cluster) Close() {
	c.end()
	if c.regions != nil {
		c.regions.Close()
	}
	for _, member := range c.PDMembers() {
		member.Stop()
	}
	c.mu.Lock()
	stores := slices.Concat(c.stores, c.strangers)
	c.mu.Unlock()
	for _, store := range stores {
		store.Stop()
	}
	if c.etcd != nil {
		c.etcd.Close()
	}
	c.storageMu.Lock()
	defer c.storageMu.Unlock()
	if c.storage != nil {
		c.storage.Close()
		c.storage = nil
	}
	c.ports.Release()
}

// Store returns the store with an id, or nil.
func (c *Cluster) Store(id uint64) *Store {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id == 0 || id > uint64(len(c.stores)) {
		return nil
	}
	return c.stores[id-1]
}

// Stores returns every store in the order of their ids, tombstones included.
func (c *Cluster) Stores() []*Store {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.stores)
}

func (c *Cluster) newAddr() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.usedPorts == ports.BlockSize {
		return "", errors.New("the cluster has used up its ports")
	}
	c.usedPorts++
	return c.ports.Addr(c.usedPorts - 1), nil
}
