package e2e

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) waitUntilUnlisted(storeID uint64) {
	e.t.Helper()
	e.waitUntil("the tombstone has left the list", func() bool {
		_, listed := e.stores()[storeID]
		return !listed
	})
}

func TestStoreThatJoinsIsReached(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		joined, err := e.cluster.AddStore()
		e.NoError(err)
		e.NoError(e.cluster.MovePeer(e.cluster.RegionOf(keys[0]).Meta.Id, illStore, joined.ID))
		e.readBack(client, keys...)
		e.Equal(1, e.clientRequests(joined.ID, "RawGet", cluster.Served))
		if e.sidecar != nil {
			e.Equal(joined.Addr(), e.stores()[joined.ID].Address)
		}
	})
}

func TestStoreThatMovesIsFollowed(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
		client, keys := e.warmClient()
		before, store := e.storeAddr(illStore), e.cluster.Store(illStore)
		e.NoError(store.MoveAddress())
		e.readBack(client, keys...)
		e.Equal(len(keys), e.clientRequests(illStore, "RawGet", cluster.Served))
		if e.sidecar != nil {
			e.Equal(before, e.storeAddr(illStore), "the store must keep its listener")
			e.Equal(store.Addr(), e.stores()[illStore].Address)
		}
	})
}

func TestTombstoneIsLeftAndItsPortLeadsNowhereElse(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		oldAddr, staleRead := e.storeAddr(illStore), wire.RawGet(e.atIllStore(keys[0]), keys[0])
		e.NoError(e.cluster.Store(illStore).Remove())
		e.readBack(client, keys...)

		response, err := e.wire.PD.GetStore(e.ctx, &pdpb.GetStoreRequest{Header: e.wire.Header, StoreId: illStore})
		e.NoError(err)
		e.Equal(metapb.StoreState_Tombstone, response.Store.GetState())
		if e.sidecar == nil {
			return
		}
		e.waitUntilUnlisted(illStore)
		joined, err := e.cluster.AddStore()
		e.NoError(err)
		e.NotEqual(oldAddr, e.storeAddr(joined.ID))
		e.False(e.attempt(e.ctx, oldAddr, wire.Unary, staleRead).served())
		e.Zero(e.clientRequests(joined.ID, "RawGet", ""))
	})
}

func TestAnotherStoreAtARemovedStoresAddressIsNoTrap(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		removed := e.cluster.Store(illStore)
		e.NoError(removed.Remove())
		stranger, err := e.cluster.AddStoreAt(removed.Addr())
		e.NoError(err)
		e.readBack(client, keys...)
		e.Zero(e.clientRequests(stranger.ID, "RawGet", cluster.Served))
	})
}
