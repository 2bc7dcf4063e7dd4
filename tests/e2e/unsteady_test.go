package e2e

import (
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func TestSlowStoreKeepsItsRequests(t *testing.T) {
	t.Parallel()
	// The second delay is long enough for the store to be taken for a hung one.
	forEachCase(t, map[string]time.Duration{"slow": 150 * time.Millisecond, "very slow": 2 * time.Second}, func(t *testing.T, delay time.Duration) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			client, keys := e.warmClient()
			e.cluster.Store(illStore).SetFaults(cluster.Faults{Delay: delay})
			const rounds = 2
			for range rounds {
				e.Zero(e.readBack(client, keys...), "the client slept")
				_, swapped, err := client.CompareAndSwap(e.ctx, keys[0], keys[0], keys[0])
				e.NoError(err)
				e.True(swapped)
			}
			e.Equal(rounds*len(keys), e.clientRequests(0, "RawGet", ""))
			e.Equal(rounds, e.clientRequests(0, "RawCompareAndSwap", ""))
			e.requireNothingRerouted()
			if delay < time.Second {
				e.requireNobodyEjected()
			}
		})
	})
}

// A write that was held would have to be failed, and its client would sleep into the next pause.
func TestWritesSitOutAStoresPause(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
		e.warmClient()
		stream, address := e.openStream(), e.atIllStore(illKey)
		stream.Send(1, wire.RawPut(address, illKey, "before"))
		e.requireServed(stream.expect(1)[1])

		e.cluster.Store(illStore).SetFaults(silent)
		stream.Send(2, wire.RawGet(address, illKey))
		e.pause(2 * time.Second)
		stream.Send(3, wire.RawPut(address, illKey, "during"))
		e.pause(100 * time.Millisecond)
		e.NoError(e.cluster.Store(illStore).Heal())
		for _, got := range stream.expect(2, 3) {
			e.requireServed(got)
		}
	})
}

func TestClientReadsOnWhileAStoreFlaps(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		store := e.cluster.Store(illStore)
		for range 4 {
			store.SetFaults(halfDead)
			store.MoveLeaders()
			if e.sidecar == nil {
				e.requireStuck(client, keys[0])
				return
			}
			e.readBack(client, keys...)
			e.waitForVerdict("half-dead")
			e.healAndDrain() // A read may have been hinted while it was still inside.
			for _, key := range keys {
				e.NoError(e.cluster.TransferLeader(e.cluster.RegionOf(key).Meta.Id, illStore))
			}
			before := e.clientRequests(illStore, "RawGet", cluster.Served)
			e.readBack(client, keys...)
			e.Equal(before+len(keys), e.clientRequests(illStore, "RawGet", cluster.Served))
		}
	})
}
