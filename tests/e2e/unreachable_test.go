package e2e

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

var (
	silent  = cluster.Faults{Silent: true}
	linkCut = cluster.Faults{LinkCut: true}
)

const noDetours = "--detours=false"

func onBothPathsWithoutDetours(t *testing.T, test func(e *env)) {
	forEachPath(t, func(t *testing.T) *env { return newDirectEnv(t, cluster.Config{}) }, test, noDetours)
}

func TestSilentStoreIsEscaped(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Regions: 100, ManualElections: true}, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.Store(illStore).SetFaults(silent)
		e.cluster.Store(illStore).MoveLeaders()
		if e.sidecar == nil {
			e.requireStuck(client, keys[0])
			return
		}
		e.Zero(e.readBack(client, keys...), "the client slept")
		e.waitForVerdict("down")
		e.NoError(client.Put(e.ctx, keys[1], keys[1]))
		e.requireExplained("down")
		e.requireBackInService(keys[0])
	})
}

// This test is not parallel, because forwarding is a setting of the whole process.
func TestClientForwardsAroundACutLink(t *testing.T) {
	t.Cleanup(clients.Transport{Forwarding: true}.Use())
	onBothPathsWithoutDetours(t, func(e *env) {
		client, keys := e.warmClient()
		store := e.cluster.Store(illStore)
		store.SetFaults(linkCut)
		e.readBack(client, keys...)
		e.NoError(client.Put(e.ctx, keys[0], keys[0]))
		for _, command := range []string{"RawGet", "RawPut"} {
			e.Positive(e.cluster.CountRequests(cluster.Requests{
				Store: illStore, Command: command, Agent: cluster.GoAgent, Forwarded: true, Outcome: cluster.Served,
			}), command)
		}
		e.Equal([]string{store.Addr()}, e.cluster.ForwardTargets())
		e.requireNothingRerouted()

		e.NoError(store.Heal())
		e.waitUntil("the store passes health checks again", func() bool { return e.checkHealth(e.storeAddr(illStore)) })
		e.readBack(client, keys...)
	})
}

// Java's client does this once a read has timed out.
func TestAReadThatItsClientForwardsToAHalfDeadStoreIsHinted(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		read := wire.RawGet(e.atIllStore(illKey), illKey)
		e.makeHalfDead()
		e.cluster.Store(illStore).MoveLeaders()
		forwarding := withHeader(e.ctx, "tikv-forwarded-host", e.storeAddr(illStore))
		if got := e.attempt(forwarding, e.storeAddr(followerStore), wire.Unary, read); e.sidecar == nil {
			e.requireBusy(got)
		} else {
			e.requireHint(got, illKey)
		}
	})
}

func TestHoldsAndHealthChecksFailOnceFollowersShowThatTheLeaderLives(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, cluster.Config{}).throughSidecar("enforce", noDetours)
	e.cluster.Store(illStore).SetFaults(linkCut)
	e.waitForVerdict("down")
	for _, transport := range wire.Transports {
		got := e.send(transport, wire.RawGet(e.atIllStore(illKey), illKey))
		e.Error(got.failure, "%v", got)
	}
	e.False(e.checkHealth(e.storeAddr(illStore)))
	e.Contains(e.stores()[illStore].Reason, "other stores reach it")
	e.requireNothingRerouted()
}

// A client that was refused would only ask again a second later.
func TestAHealthCheckAcrossACutLinkPassesWhenTheLinkReturns(t *testing.T) {
	t.Parallel()
	onBothPathsWithoutDetours(t, func(e *env) {
		addr := e.storeAddr(illStore)
		e.cluster.Store(illStore).SetFaults(linkCut)
		if e.sidecar != nil {
			e.waitForVerdict("down")
			e.Error(e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey)).failure)
			e.pause(2 * time.Second)
		}
		checking := inBackground(func() grpc_health_v1.HealthCheckResponse_ServingStatus {
			health, _ := grpc_health_v1.NewHealthClient(e.wire.Conn(addr)).Check(e.ctx, &grpc_health_v1.HealthCheckRequest{})
			return health.GetStatus()
		})
		e.pause(briefWait)
		e.Empty(checking)
		e.NoError(e.cluster.Store(illStore).Heal())
		e.Equal(grpc_health_v1.HealthCheckResponse_SERVING, <-checking)
	})
}

// 200 sidecars may dial 40 times a second in all.
func TestStalledStoreIsDialledSparinglyAndATombstoneNever(t *testing.T) {
	t.Parallel()
	const dialsPerSecond, checks = 40.0 / 200, 10
	onBothPaths(t, quickElections, func(e *env) {
		store, addr := e.cluster.Store(illStore), e.storeAddr(illStore)
		dialsDuringChecks := func(storeID uint64, checks int) int {
			server := fmt.Sprint("store ", storeID)
			before := e.cluster.CountDials(server)
			for range checks {
				nextCheck := time.After(time.Second)
				e.checkHealth(addr)
				<-nextCheck
			}
			return e.cluster.CountDials(server) - before
		}
		e.NoError(store.Restart())
		store.SetFaults(silent)
		if e.sidecar == nil {
			e.Positive(dialsDuringChecks(illStore, 2), "a direct client's checks reach the store")
			return
		}
		e.waitForVerdict("down")
		dialsDuringChecks(illStore, checks) // The backoff grows meanwhile.
		began := time.Now()
		dials := dialsDuringChecks(illStore, checks)
		const dialers = 2 // The probes, and the attempt that is left to go on beside them.
		e.LessOrEqual(dials, allowance(dialers, dialsPerSecond, began))

		e.NoError(store.Remove())
		e.waitUntilUnlisted(illStore)
		successor, err := e.cluster.StartStrangerAt(store.Addr())
		e.NoError(err)
		e.Zero(dialsDuringChecks(successor.ID, checks/2))
	})
}

// A NAT does this to idle connections, and so does the store's keepalive while the sidecar is stalled.
func TestAProbeOnAConnectionThatHasExpiredBlamesNoStore(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{Stores: 3}, "enforce")
	for answered := 1; answered <= 2; answered++ {
		for _, store := range e.cluster.Stores() {
			e.waitUntil("a routine probe is answered", func() bool {
				return e.metric("probes_total", "store", fmt.Sprint(store.ID), "result", "ok") >= answered
			})
			store.ExpireConnections()
		}
	}
	e.Zero(e.metric("probes_total", "result", "unreachable"))
}
