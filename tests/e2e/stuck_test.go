package e2e

import (
	"context"
	"syscall"
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

var (
	hungReads = cluster.Faults{ReadPool: cluster.ReadsHang}
	hungDisk  = cluster.Faults{ReadPool: cluster.ReadsHang, WritesHang: true}
)

// healAndDrain returns once the ill store has answered all that was stuck in it.
func (e *env) healAndDrain() {
	e.t.Helper()
	e.NoError(e.cluster.Store(illStore).Heal())
	e.waitUntilInside(0)
}

// The store resets the probe at its deadline, and a sidecar that was stalled hears that before its own timer.
func TestAProbeThatTheStoreTimesOutIsNoSignOfALostStore(t *testing.T) {
	t.Parallel()
	const probeTimeout = 5 * time.Second
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	e.cluster.Store(illStore).SetFaults(hungReads)
	e.waitForVerdict("half-dead")
	server := e.sidecar.PID()
	e.NoError(syscall.Kill(server, syscall.SIGSTOP))
	e.pause(probeTimeout)
	e.NoError(syscall.Kill(server, syscall.SIGCONT))
	e.waitUntil("the probe has ended", func() bool {
		return e.metric("probes_total", "result", "unanswered")+e.metric("probes_total", "result", "unreachable") > 0
	})
	e.Zero(e.metric("probes_total", "result", "unreachable"))
}

func TestStuckReadIsHintedAndItsLateReplyDropped(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		stream := e.openStream()
		e.cluster.Store(illStore).SetFaults(hungReads)
		stream.Send(1, wire.RawGet(e.atIllStore(illKey), illKey))
		e.waitUntilInside(1)
		e.cluster.Store(illStore).MoveLeaders()
		if e.sidecar != nil {
			e.requireHint(stream.expect(1)[1], illKey)
		}
		stream.expectNothingMore()
		e.healAndDrain()
		if e.sidecar == nil {
			e.requireHint(stream.expect(1)[1], illKey)
		}
		stream.expectNothingMore()
	})
}

func TestStuckSnapshotReadIsServedByAFollowerAndItsLateReplyDropped(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		ts, stream := e.commitForReading(illKey), e.openStream()
		e.cluster.Store(illStore).SetFaults(hungReads)
		stream.Send(1, wire.Get(e.atIllStore(illKey), illKey, ts))
		stream.Send(2, wire.RawGet(e.atIllStore(illKey), illKey))
		e.waitUntilInside(2)
		stillStuck := []uint64{1, 2}
		if e.sidecar != nil {
			e.requireCommittedValue(stream.expect(1)[1])
			stillStuck = []uint64{2}
		}
		stream.expectNothingMore()
		e.healAndDrain()
		for _, got := range stream.expect(stillStuck...) {
			e.requireServed(got)
		}
		stream.expectNothingMore()
	})
}

func TestStuckUnaryReadIsHinted(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	e.cluster.Store(illStore).SetFaults(hungReads)
	e.cluster.Store(illStore).MoveLeaders()
	e.requireHint(e.send(wire.Unary, wire.RawGet(e.atIllStore(illKey), illKey)), illKey)
	e.Equal(1, e.clientRequests(illStore, "RawGet", ""))
}

func TestRealClientIsFreedFromAHungStore(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.Store(illStore).SetFaults(hungReads)
		reading := inBackground(func() error { return readOwnName(e.ctx, client, keys...) })
		e.waitUntilInside(len(keys))
		e.cluster.Store(illStore).MoveLeaders()
		if e.sidecar == nil {
			e.pause(briefWait)
			e.Empty(reading)
			e.healAndDrain()
		}
		e.NoError(<-reading)
		// Had the client timed out by itself, it would have dropped the stream and these with it.
		if e.sidecar != nil {
			e.Equal(len(keys), e.clientRequests(illStore, "RawGet", cluster.Pending))
			e.waitForVerdict("half-dead")
			e.requireExplained("half-dead")
		}
	})
}

// A transactional write is safe to repeat. A raw one is not, so it is left to the store.
func TestStuckWritesAreNeverHintedAndOnlyTransactionalOnesAreFailed(t *testing.T) {
	t.Parallel()
	const put, prewrite, commit = 1, 2, 3
	onBothPaths(t, cluster.Config{}, func(e *env) {
		stream, address := e.openStream(), e.atIllStore(illKey)
		e.cluster.Store(illStore).SetFaults(hungDisk)
		stream.Send(put, wire.RawPut(address, illKey, "v"))
		stream.Send(prewrite, wire.Prewrite(address, illKey, "v", startTS))
		stream.Send(commit, wire.Commit(address, illKey, startTS))
		e.waitUntilInside(3)
		e.cluster.Store(illStore).MoveLeaders()
		stillStuck := []uint64{put, prewrite, commit}
		if e.sidecar != nil {
			for _, got := range stream.expect(prewrite, commit) {
				e.Error(got.failure, "%v", got)
			}
			stillStuck = []uint64{put}
		}
		stream.expectNothingMore()
		e.healAndDrain()
		for _, got := range stream.expect(stillStuck...) {
			e.requireHint(got, illKey) // The store's own.
		}
		stream.expectNothingMore()
		for _, command := range []string{"RawPut", "Prewrite", "Commit"} {
			e.Equal(1, e.cluster.CountRequests(cluster.Requests{Command: command}), command)
		}
	})
}

func TestStuckSwapIsAppliedOnceAndReportsSuccess(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, _ := e.warmClient()
		e.cluster.Store(illStore).SetFaults(hungDisk)
		swapping := inBackground(func() bool {
			_, swapped, err := client.CompareAndSwap(e.ctx, illKey, illKey, []byte("swapped"))
			return swapped && err == nil
		})
		e.waitUntilInside(1)
		e.waitForVerdict("half-dead")
		e.healAndDrain()
		e.True(<-swapping)
		e.Equal(1, e.cluster.CountRequests(cluster.Requests{Command: "RawCompareAndSwap"}))
	})
}

// Stores with hung disks look alive, and several may hang at once.
func TestHungStoresThatKeepTheirLeadersGetNoInventedHints(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Stores: 3}, func(e *env) {
		client, keys := e.warmClient()
		hung := e.cluster.Stores()[:2]
		for _, store := range hung {
			store.SetFaults(hungDisk)
		}
		e.waitForVerdict("half-dead")
		ctx, cancel := context.WithTimeout(e.ctx, 3*time.Second)
		defer cancel()
		writing := inBackground(func() error { return client.Put(ctx, keys[0], keys[0]) })
		e.Error(readOwnName(ctx, client, keys...))
		e.Error(<-writing)

		for _, store := range hung {
			e.NoError(store.Heal())
		}
		e.NoError(client.Put(e.ctx, keys[0], keys[0]))
		e.readBack(client, keys...)
		if e.sidecar == nil {
			return
		}
		// After its timeouts the client may try the hung follower, and is rightly sent back.
		for _, intervention := range e.interventions() {
			if intervention["action"] != "hold" {
				e.Subset(intervention, map[string]any{
					"action": "hint", "store": float64(followerStore), "to_store": float64(illStore),
				})
			}
		}
	})
}
