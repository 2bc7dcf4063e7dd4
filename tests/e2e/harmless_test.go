package e2e

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"google.golang.org/grpc/health/grpc_health_v1"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

const schedulerBusy = `server_is_busy:<reason:"scheduler is busy" > `

func (e *env) requireBusy(got answer) {
	e.t.Helper()
	e.NotNil(got.regionError, "%v", got)
	e.Equal(schedulerBusy, got.regionError.String())
}

func TestWriteThrottlingReachesTheClientUnchanged(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			client, keys := e.warmClient()
			e.cluster.Store(illStore).SetFaults(cluster.Faults{ThrottleWrites: true})
			const rounds = 25
			for range rounds {
				for _, key := range keys {
					address := e.cluster.RequestContext(key, illStore)
					e.requireBusy(e.send(transport, wire.RawPut(address, key, "throttled")))
					e.requireBusy(e.send(transport, wire.Prewrite(address, key, "throttled", 10)))
				}
				e.Zero(e.readBack(client, keys...))
			}
			e.Equal(rounds*len(keys), e.clientRequests(illStore, "RawPut", cluster.Busy))
			e.Equal(rounds*len(keys), e.clientRequests(illStore, "RawGet", cluster.Served), "the store must keep its reads")
			e.requireNoIntervention()
			if e.sidecar != nil {
				e.Empty(e.sidecar.StateChanges())
			}
		})
	})
}

func TestHalfDeadStoreThatStillLeadsGetsNoHintAndKeepsItsWrites(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		key := cluster.Key(0, "key")
		address := e.cluster.RequestContext(key, illStore)
		e.cluster.Store(illStore).SetFaults(halfDead)
		if e.sidecar != nil {
			e.waitForVerdict("half-dead")
		}
		for _, transport := range wire.Transports {
			e.requireBusy(e.send(transport, wire.RawGet(address, key)))
			got := e.send(transport, wire.RawPut(address, key, "v"))
			e.True(got.served(), "%v", got)
		}
		checker := grpc_health_v1.NewHealthClient(e.wire.Conn(e.storeAddr(illStore)))
		health, err := checker.Check(e.ctx, &grpc_health_v1.HealthCheckRequest{})
		e.NoError(err)
		e.Equal(grpc_health_v1.HealthCheckResponse_SERVING, health.Status)
	})
}

// A hint would switch the client to leader reads, when it has a better move of its own.
func TestReplicaAndStaleReadsAreNeverHinted(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
		key, store := cluster.Key(0, "key"), e.cluster.Store(illStore)
		replica, stale := e.cluster.RequestContext(key, illStore), e.cluster.RequestContext(key, illStore)
		replica.ReplicaRead, stale.StaleRead = true, true

		store.SetFaults(halfDead)
		store.MoveLeaders()
		e.waitForVerdict("half-dead")
		leaderRead := e.send(transport, wire.Get(e.cluster.RequestContext(key, illStore), key, 10))
		e.NotNil(leaderRead.regionError.GetNotLeader().GetLeader(), "a leader read is hinted: %v", leaderRead)
		for _, address := range []kvrpcpb.Context{replica, stale} {
			e.requireBusy(e.send(transport, wire.Get(address, key, 10)))
		}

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
			requireStuckOnHalfDeadStore(e)
			if mode == "observe" {
				e.waitForVerdict("half-dead")
			}

			key := cluster.Key(0, "key")
			address := e.cluster.RequestContext(key, illStore)
			for _, transport := range wire.Transports {
				e.requireBusy(e.send(transport, wire.RawGet(address, key)))
			}
			e.cluster.Store(illStore).Stop()
			for _, transport := range wire.Transports {
				got := e.send(transport, wire.RawGet(address, key))
				e.Error(got.failure, "%v", got)
			}
			for _, action := range []string{"hint", "region_not_found", "hold", "follower_read"} {
				e.Zero(e.metric("interventions_total", "action", action), action)
			}
			if mode == "passthrough" {
				e.Empty(e.sidecar.StateChanges())
				e.Zero(e.cluster.CountRequests(cluster.Requests{Agent: "tikv-sidecar"}), "passthrough must not probe")
			}
		})
	}
}
