package e2e

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/config"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) waitForMismatch(actualStore uint64) {
	e.t.Helper()
	e.waitUntil("StoreNotMatch reaches the client", func() bool {
		got := e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey))
		return got.regionError.GetStoreNotMatch().GetActualStoreId() == actualStore
	})
}

func TestStoreOfAnotherClusterAtARemovedStoresAddressIsLeft(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
		client, keys := e.warmClient()
		removed := e.cluster.Store(illStore)
		removed.Stop()
		stranger, err := e.cluster.StartStrangerAt(removed.Addr())
		e.NoError(err)
		e.waitForMismatch(stranger.ID)

		e.NoError(removed.Remove())
		e.readBack(client, keys...)
		response, err := e.wire.PD.GetStore(e.ctx, &pdpb.GetStoreRequest{Header: e.wire.Header, StoreId: illStore})
		e.NoError(err)
		e.Equal(metapb.StoreState_Tombstone, response.Store.GetState())
	})
}

// A connection that is made while DNS is stale stays open to the wrong server.
func TestStoresThatSwapAddressesAreDialledAfresh(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		updateDNS := e.cluster.Store(illStore).SwapAddresses(e.cluster.Store(followerStore))
		reading := inBackground(func() error { return readOwnName(e.ctx, client, keys...) })
		e.waitForMismatch(followerStore)
		e.waitUntil("a probe has gone astray too", func() bool {
			return e.sidecar == nil || e.sidecarRequests(followerStore, cluster.Misrouted) > 0
		})
		updateDNS()
		e.NoError(<-reading)
		// client-go takes its connections in turn, so a wrong one can outlast those reads unused.
		e.waitUntil("every connection leads to the right store", func() bool {
			mismatches := e.clientRequests(0, "", cluster.Misrouted)
			for range 2 * config.DefaultTiKVClient().GrpcConnectionCount {
				e.readBack(client, keys[0])
			}
			return mismatches == e.clientRequests(0, "", cluster.Misrouted)
		})

		// A probe that still went to the other store would find nothing wrong.
		e.makeHalfDead()
	})
}

func TestPDMembersThatSwapAddressesAreDialledAfresh(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		leader, follower := e.cluster.PDMembers()[0], e.cluster.PDMembers()[1]
		updateDNS := leader.SwapAddresses(follower)
		e.waitUntil("a request has reached the wrong member", func() bool {
			e.tryTimestamp()
			return e.cluster.CountPDCalls(cluster.PDCalls{Member: follower.Name, Method: "Tso"}) > 0
		})
		updateDNS()
		if e.sidecar == nil {
			_, err := e.tryTimestamp()
			e.ErrorContains(err, "not leader", "the open connection stays wrong")
			return
		}
		e.waitForTimestamp()
	})
}

// The client's own pings are answered by the sidecar, and so cannot find this.
func TestStreamToAVanishedPDFailsAndTimestampsResume(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		next := e.openTimestamps(e.ctx, e.wire.PD)
		_, err := next()
		e.NoError(err)
		for _, member := range e.cluster.PDMembers() {
			member.Relocate()
		}
		asking := inBackground(func() error {
			_, err := next()
			return err
		})
		if e.sidecar == nil {
			e.pause(briefWait)
			e.Empty(asking, "the connection must look open")
			return
		}
		e.Error(<-asking)
		e.NoError(e.ctx.Err(), "the stream was never ended")
		e.waitForTimestamp()
	})
}
