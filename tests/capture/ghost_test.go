package capture_test

import (
	"context"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tikv-sidecar/tests/capture"
)

func TestPDRestartLeavesNoGhost(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]capture.Config{
		"4.0 flat":    {Version: capture.V4, Layout: capture.FlatLayout},
		"4.0 cluster": {Version: capture.V4, Layout: capture.ClusterLayout},
		"5.2":         {Version: capture.V5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBothPaths(t, func(e *env) { e.requireGhostOnlyIfDirect(e.outlastCleanUp(config)...) })
		})
	}
}

// 8.5 revokes its old lease once PD is back, so it needs no help and must get no hindrance.
func TestCaptureThatCleansUpRegistersAgain(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) { e.requireOnlyLiving(e.outlastCleanUp(capture.Config{Version: capture.V8})...) })
}

// outlastCleanUp keeps PD away until the owner has given up its session and any clean-up, and
// returns a pair that has registered again.
func (e *env) outlastCleanUp(config capture.Config) []*capture.Process {
	pair := e.startPair(config)
	e.stopPDUntilLost(pair...)
	e.waitUntil("the owner wants a new lease", pair[0].IsAwaitingLease)
	e.NoError(e.cluster.StartPD())
	e.waitRegistered(pair...)
	return pair
}

func TestLapsedCapturesAreListedRevokedAndCounted(t *testing.T) {
	e := newSidecarEnv(t)
	process := e.start(capture.Config{})
	old := process.Latest()
	e.waitUntil("it is listed", func() bool { return e.stateOf(old.Key) == "registered" })
	captures, err := e.sidecar.Captures()
	e.NoError(err)
	e.Len(captures, 1)
	e.Equal(sharedAddress, captures[old.Key].Address)
	e.Regexp(fmt.Sprintf("^0*%x$", old.Lease), captures[old.Key].Lease)

	e.waitUntil("a renewal has been answered", func() bool { return e.calls("LeaseKeepAlive") > 1 })
	e.stopPDUntilLost(process)
	e.waitUntil("it has lapsed", func() bool { return e.stateOf(old.Key) == "lapsed" })
	e.NoError(e.cluster.StartPD())
	e.waitRegistered(process)
	e.waitElected(process)

	e.requireOnlyLiving(process)
	e.Empty(process.Exits())
	e.Empty(e.stateOf(old.Key))
	e.Equal(1, e.calls("LeaseRevoke"))
	e.Equal(1, e.ghostsRemoved("how", "revoked"))
	e.Equal(1, e.ghostsRemoved())
}

func TestRestartedSidecarWaitsForTheGhostToExpire(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]capture.Layout{"flat": capture.FlatLayout, "cluster": capture.ClusterLayout} {
		t.Run(name, func(t *testing.T) {
			e := newSidecarEnv(t)
			pair := e.startPair(capture.Config{Layout: layout})
			e.stopPDUntilLost(pair...)
			e.restartSidecar()
			e.NoError(e.cluster.StartPD())
			e.waitRegistered(pair...)
			e.requireOnlyLiving(pair...)
			e.Zero(e.calls("LeaseRevoke"))
		})
	}
}

func TestSidecarRestartDuringAHoldLeavesNoGhost(t *testing.T) {
	e := newSidecarEnv(t)
	e.start(capture.Config{TTL: 2 * shortTTL}).Kill()
	successor := e.launch(capture.Config{TTL: 2 * shortTTL})
	e.waitHeld(successor)
	e.Equal("held", e.stateOf(successor.Latest().Key))
	e.restartSidecar()
	e.waitRegistered(successor)
	e.requireOnlyLiving(successor)
	e.Zero(e.calls("LeaseRevoke"))
}

func TestCrashedProcessThatIsBackAtOnceLeavesNoGhost(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		e.start(capture.Config{}).Kill()
		successor := e.start(capture.Config{})
		e.requireGhostOnlyIfDirect(successor)
		e.waitElected(successor)
		e.Len(successor.Sessions(), 1, "its own lease was renewed during the hold")
	})
}

func TestCrashDuringAHoldLeavesNoGhost(t *testing.T) {
	e := newSidecarEnv(t)
	e.start(capture.Config{}).Kill()
	second := e.launch(capture.Config{})
	e.waitHeld(second)
	second.Kill()
	e.requireOnlyLiving(e.start(capture.Config{}))
}

func TestRegistrationWhoseReplyWasLostIsStillReplaced(t *testing.T) {
	e := newSidecarEnv(t)
	e.cluster.LoseNextEtcdReply("Put")
	first := e.launch(capture.Config{})
	e.waitUntil("it is in etcd", func() bool { return len(e.watcher.History().Latest().Entries) == 1 })
	first.Kill()
	e.requireOnlyLiving(e.start(capture.Config{}))
}

func TestWaitOptionNeverRevokes(t *testing.T) {
	e := newSidecarEnv(t, "--ghost-captures", "wait")
	e.requireOnlyLiving(e.outlastCleanUp(capture.Config{})...)
	e.Zero(e.calls("LeaseRevoke"))
	e.Positive(e.ghostsRemoved("how", "expired"))
	e.Zero(e.ghostsRemoved("how", "revoked"))
}

func TestOtherModesHoldAndRevokeNothing(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"observe", "passthrough"} {
		t.Run(mode, func(t *testing.T) {
			e := newSidecarEnv(t, "--mode", mode)
			e.start(capture.Config{TTL: longTTL}).Kill()
			e.start(capture.Config{})
			e.Len(e.history().Latest().Ghosts(), 1)
			e.Zero(e.calls("LeaseRevoke"))
			e.Zero(e.ghostsRemoved())
		})
	}
}

type cleanUp func(context.Context, *clientv3.Client, capture.Entry) error

// cleanUps are named by their label in the sidecar's metric.
var cleanUps = map[string]cleanUp{
	"deleted": func(ctx context.Context, client *clientv3.Client, entry capture.Entry) error {
		return errorOf(client.Delete(ctx, entry.Key))
	},
	"revoked": func(ctx context.Context, client *clientv3.Client, entry capture.Entry) error {
		return errorOf(client.Revoke(ctx, entry.Lease))
	},
}

// failCleanUp lets a clean-up time out during a short outage.
func (e *env) failCleanUp(client *clientv3.Client, try cleanUp, entry capture.Entry) {
	e.cluster.StopPD()
	e.Error(e.impatiently(func(ctx context.Context) error { return try(ctx, client, entry) }))
	e.NoError(e.cluster.StartPD())
}

func TestFailedCleanUpIsFinished(t *testing.T) {
	t.Parallel()
	for how, cleanUp := range cleanUps {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			onBothPaths(t, func(e *env) {
				client := e.dial()
				old := e.register(client, capture.FlatLayout, longTTL)
				e.failCleanUp(client, cleanUp, old)
				e.requireGhostOnlyIfDirect(e.start(capture.Config{}))
				if e.sidecar != nil {
					e.Equal(1, e.ghostsRemoved("how", how))
					e.Equal(how == "deleted", e.isAlive(old.Lease), "only a revoke may end the lease")
				}
			})
		})
	}
}
