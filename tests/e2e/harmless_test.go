package e2e

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

// Throttled writes must not drive reads off a sound store.
func TestWriteThrottlingReachesTheClientUnchanged(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			client, keys := e.warmClient()
			e.cluster.Store(illStore).SetFaults(cluster.Faults{ThrottleWrites: true})
			const rounds = 25
			for range rounds {
				for _, key := range keys {
					address := e.atIllStore(key)
					e.requireBusy(e.send(transport, wire.RawPut(address, key, "throttled")))
					e.requireBusy(e.send(transport, wire.Prewrite(address, key, "throttled", 10)))
				}
				e.Zero(e.readBack(client, keys...))
			}
			e.Equal(rounds*len(keys), e.clientRequests(illStore, "RawPut", cluster.Busy))
			e.Equal(rounds*len(keys), e.clientRequests(illStore, "RawGet", cluster.Served), "the store must keep its reads")
			e.requireNothingRerouted()
			e.requireNobodyDoubted()
		})
	})
}

func TestResourceControlRejectionsReachTheClientUnchanged(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			ts, allowed := e.commitForReading(illKey), e.atIllStore(illKey)
			rejected := allowed
			rejected.ResourceControlContext = &kvrpcpb.ResourceControlContext{ResourceGroupName: "reports"}
			e.cluster.Store(illStore).SetFaults(cluster.Faults{RejectedGroup: "reports"})
			const rounds = 50
			for range rounds {
				for _, got := range e.sendAtOnce(transport,
					wire.Get(rejected, illKey, ts), wire.Coprocessor(rejected, illKey, ts), wire.RawPut(rejected, illKey, "v"),
				) {
					e.requireBusy(got)
				}
				e.pause(wait.PollInterval)
			}
			e.requireCommittedValue(e.send(transport, wire.Get(allowed, illKey, ts)))
			e.Equal(3*rounds, e.clientRequests(0, "", cluster.Busy))
			e.requireNothingRerouted()
			e.requireNobodyEjected()
		})
	})
}

func TestWaitEstimateReachesTheClientUnchanged(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			ts, impatient := e.commitForReading(illKey), e.atIllStore(illKey)
			impatient.BusyThresholdMs = 10
			e.cluster.Store(illStore).SetFaults(cluster.Faults{EstimatedWait: 80 * time.Millisecond})
			for range 50 {
				got := e.send(transport, wire.Get(impatient, illKey, ts))
				e.EqualValues(80, got.regionError.GetServerIsBusy().GetEstimatedWaitMs(), "%v", got)
				e.pause(wait.PollInterval)
			}
			e.requireCommittedValue(e.send(transport, wire.Get(e.atIllStore(illKey), illKey, ts)))
			e.requireNothingRerouted()
			e.requireNobodyDoubted()
		})
	})
}

// These callers hardly back off, so every queue stays full and most probes are refused too.
// A read spends longer in the queue than three probes take to be refused.
func TestClusterThatIsOverloadedEverywhereEjectsNobody(t *testing.T) {
	t.Parallel()
	const callersPerStore, readsPerCaller = 36, 30
	onBothPaths(t, cluster.Config{}, func(e *env) {
		var keys [][]byte
		addrs := e.storeAddrs()
		for _, store := range e.cluster.Stores() {
			store.SetFaults(cluster.Faults{ReadsPerSecond: 100, QueueLength: 16})
			keys = append(keys, e.cluster.KeysLedBy(store.ID)[0])
		}
		var busy atomic.Int64
		e.NoError(forEachKey(slices.Repeat(keys, callersPerStore), func(key []byte) error {
			leader := e.cluster.RegionOf(key).Leader.StoreId
			for range readsPerCaller {
				got := e.attempt(e.ctx, addrs[leader], wire.Unary, wire.Get(e.cluster.RequestContext(key, leader), key, startTS))
				if got.regionError.GetServerIsBusy() != nil {
					busy.Add(1)
				} else if !got.served() {
					return fmt.Errorf("%v", got)
				}
				e.pause(2 * wait.PollInterval)
			}
			return nil
		}))
		e.Positive(busy.Load())
		e.requireNobodyEjected()
		e.requireNothingRerouted()
		reads := len(keys) * callersPerStore * readsPerCaller
		// On a busy machine one store may fall behind the others, and have reads taken to them.
		taken := e.replicaReads()
		e.InDelta(reads, e.clientRequests(0, "Get", ""), float64(taken))
		e.InDelta(busy.Load(), e.clientRequests(0, "Get", cluster.Busy), float64(taken))
		e.LessOrEqual(e.sidecarRequests(0, "")+taken, reads/10)
	})
}

func TestClientGetsTheStoresOwnReplyWhenEveryStoreIsIll(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		for _, store := range e.cluster.Stores() {
			store.SetFaults(halfDead)
		}
		e.waitForVerdict("half-dead")
		for _, transport := range wire.Transports {
			address := e.atIllStore(illKey)
			for _, got := range e.sendAtOnce(transport, wire.Get(address, illKey, startTS), wire.RawGet(address, illKey)) {
				e.requireBusy(got)
			}
		}
	})
}

func TestHalfDeadStoreThatStillLeadsGetsNoHintAndKeepsItsWrites(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		key := cluster.Key(0, "key")
		address := e.atIllStore(key)
		e.cluster.Store(illStore).SetFaults(halfDead)
		e.waitForVerdict("half-dead")
		for _, transport := range wire.Transports {
			e.requireBusy(e.send(transport, wire.RawGet(address, key)))
			got := e.send(transport, wire.RawPut(address, key, "v"))
			e.requireServed(got)
		}
		e.waitUntil("a health check passes", func() bool { return e.checkHealth(e.storeAddr(illStore)) })
	})
}

// A hint would switch the client to leader reads, when it has a better move of its own.
func TestReplicaAndStaleReadsAreNeverHinted(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
		key, store := cluster.Key(0, "key"), e.cluster.Store(illStore)
		replica, stale := e.atIllStore(key), e.atIllStore(key)
		replica.ReplicaRead, stale.StaleRead = true, true

		store.SetFaults(halfDead)
		store.MoveLeaders()
		e.waitForVerdict("half-dead")
		leaderRead := e.send(transport, wire.Get(e.atIllStore(key), key, 10))
		e.NotNil(leaderRead.regionError.GetNotLeader().GetLeader(), "a leader read is hinted: %v", leaderRead)
		e.requireBusy(e.send(transport, wire.Get(stale, key, 10)))
		e.requireServed(e.send(transport, wire.Get(replica, key, 10)))
		e.Equal(1, e.metric("interventions_total", "action", "replica_read"))

		store.Stop()
		e.waitForVerdict("down")
		for _, address := range []kvrpcpb.Context{replica, stale} {
			got := e.send(transport, wire.Get(address, key, 10))
			e.Error(got.failure, "%v", got)
		}
	})
}

func TestObserveAndPassthroughSteerNothing(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"observe", "passthrough"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			e := newSidecarEnv(t, cluster.Config{ManualElections: true}, mode)
			e.NotEqual(e.cluster.Store(illStore).Addr(), e.storeAddr(illStore), "every mode rewrites addresses")
			client, keys := e.warmClient()
			e.cluster.Store(illStore).SetFaults(halfDead)
			e.cluster.Store(illStore).MoveLeaders()
			e.requireStuck(client, keys[0])
			if mode == "observe" {
				e.waitForVerdict("half-dead")
			}

			key := cluster.Key(0, "key")
			address := e.atIllStore(key)
			for _, transport := range wire.Transports {
				e.requireBusy(e.send(transport, wire.RawGet(address, key)))
			}
			e.cluster.Store(illStore).Stop()
			for _, transport := range wire.Transports {
				got := e.send(transport, wire.RawGet(address, key))
				e.Error(got.failure, "%v", got)
			}
			e.requireNothingRerouted()
			e.Zero(e.metric("interventions_total", "action", "hold"))
			if mode == "passthrough" {
				e.Empty(e.sidecar.StateChanges())
				e.Zero(e.sidecarRequests(0, ""), "passthrough must not probe")
			}
		})
	}
}
