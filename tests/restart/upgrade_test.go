package restart

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) upgrade() {
	e.t.Helper()
	e.NoError(e.sidecar.Upgrade())
}

func (e *env) takeOver() (old *child.Process) {
	e.t.Helper()
	old, err := e.sidecar.TakeOver()
	e.NoError(err)
	return old
}

func TestUpgradesUnderLoadGoUnnoticed(t *testing.T) {
	inEachMode(t, func(e *env) {
		e.unnoticed(e.upgrade, e.upgrade, e.upgrade)
		e.Empty(e.sidecar.Ejections())
	})
}

func TestUpgradesMayOverlap(t *testing.T) {
	e := newEnv(t, harness.Options{})
	writes := e.stickWrites()
	first, second := e.takeOver(), e.takeOver()
	e.requireExit(second, 0)
	writes.requireAnsweredOnceHealed()
	e.requireExit(first, 0)

	// The late exit must not have taken the successor's socket with it.
	e.upgrade()
	e.requireServing()
}

func TestTheOldProcessAnswersAStuckWrite(t *testing.T) {
	inEachMode(t, func(e *env) {
		writes := e.stickWrites()
		old := e.takeOver()
		e.requireServing()
		writes.requireAnsweredOnceHealed()
		e.requireExit(old, 0)
		e.Contains(old.Output(), fmt.Sprint("handed over to process ", e.sidecar.Supervisor().PID()))
		e.NoError(e.sidecar.WaitLog(fmt.Sprint("took over from process ", old.PID())))
	})
}

func TestUpgradeOverTLS(t *testing.T) {
	kit, err := certs.NewKit()
	require.NoError(t, err)
	t.Cleanup(func() { kit.Close() })
	e := newCluster(t, cluster.Config{TLS: kit.Authority})
	e.tls = kit.Authority.Issue(certs.ClientSpec).ClientConfig()
	e.launch(harness.Options{Args: append(kit.Sidecar.Flags(), endlessDrain...)})
	e.NoError(e.sidecar.WaitReady())
	e.requireRefused(1, "TLS for clients", "--take-over", "--insecure-plaintext-clients")

	writes := e.stickWrites()
	old := e.takeOver()
	e.requireServing()
	writes.requireAnsweredOnceHealed()
	e.requireExit(old, 0)
}

// The stream is never idle of itself, so the sidecar has to make the quiet moment.
func TestABusyStreamEndsWithEveryAppliedWriteAnswered(t *testing.T) {
	inEachMode(t, func(e *env) {
		const inFlight = 16
		keyOf := func(id uint64) []byte { return cluster.Key(0, fmt.Sprint(id)) }
		e.cluster.Store(1).SetFaults(cluster.Faults{Delay: 20 * time.Millisecond})
		stream := e.openStream()
		e.Nil(stream.ask(e.get(key)))

		var sent uint64
		var replies []wire.Reply
		ended := make(chan error, 1)
		go func() {
			for {
				for ; sent < uint64(len(replies))+inFlight; sent++ {
					stream.Send(sent+100, e.put(keyOf(sent+100)))
					time.Sleep(time.Millisecond) // Staggered, so that the replies are too.
				}
				reply, err := stream.Recv()
				if err != nil {
					ended <- err
					return
				}
				replies = append(replies, reply)
			}
		}()
		served := cluster.Requests{Command: "RawPut", Outcome: cluster.Served}
		e.waitUntil("writes flow", func() bool { return e.cluster.CountRequests(served) > inFlight })
		e.upgrade()
		e.requireUnavailable(<-ended)

		for _, reply := range replies {
			e.Nil(e.regionError(reply.Response, reply.Failure))
			e.Equal(1, e.cluster.TimesApplied("RawPut", keyOf(reply.ID)))
		}
		e.Equal(len(replies), e.cluster.CountRequests(cluster.Requests{Command: "RawPut"}), "a write reached the store, and got no reply")
	})
}

func TestTheLockPassesWithTheListeners(t *testing.T) {
	e := newEnv(t, harness.Options{})
	// On ports of its own, so that only the lock can stop it.
	spare := e.sparePorts()
	requireLocked := func() {
		t.Helper()
		e.requireRefused(1, `(?i)lock|another`, "--listen", spare.Addr(0), "--admin", spare.Addr(1))
		e.requireServing()
	}
	requireLocked()
	writes := e.stickWrites()
	old := e.takeOver()
	requireLocked()
	writes.requireAnsweredOnceHealed()
	e.requireExit(old, 0)
	requireLocked()
}

func TestADrainingProcessDoesNotKeepTheLockOrThePorts(t *testing.T) {
	e := newEnv(t, harness.Options{})
	idle := e.openStream()
	e.Nil(idle.ask(e.get(key)))
	writes := e.stickWrites()
	old := e.takeOver()
	idle.requireEnded() // The drain has begun.
	e.sidecar.Kill()
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitReady())
	e.requireServing()
	writes.requireAnsweredOnceHealed()
	e.requireExit(old, 0)
}

func TestStoresKeepTheirPortsAndANewOneGetsItsOwn(t *testing.T) {
	e := newEnv(t, harness.Options{})
	addrs := map[uint64]string{}
	for _, store := range e.cluster.Stores() {
		addrs[store.ID] = e.storeAddr(store.ID)
	}
	e.upgrade()

	added, err := e.cluster.AddStore()
	e.NoError(err)
	e.NoError(e.cluster.MovePeer(e.cluster.RegionOf(key).Meta.Id, 1, added.ID))
	addrs[added.ID] = e.storeAddr(added.ID)
	e.NotEqual(added.Meta().Address, addrs[added.ID])

	requireSamePorts := func() {
		t.Helper()
		read := wire.RawGet(e.cluster.RequestContext(key, added.ID), key)
		e.Nil(e.regionError(e.dial().Send(e.ctx, addrs[added.ID], wire.Batch, read)))
		for id, addr := range addrs {
			e.Equal(addr, e.storeAddr(id), "store %d", id)
		}
	}
	requireSamePorts()
	e.upgrade()
	requireSamePorts()
}

func TestPinsAndTheModeCarryOver(t *testing.T) {
	e := newEnv(t, harness.Options{Mode: "enforce"})
	e.NoError(e.sidecar.PinStore(1, "avoided", time.Hour))
	e.NoError(e.sidecar.PinStore(2, "trusted", 2*time.Hour))
	e.NoError(e.sidecar.SetMode("observe"))
	before := e.stores()
	e.upgrade()
	e.upgrade()

	e.Equal("observe", e.status().Mode)
	after := e.stores()
	for _, id := range []uint64{1, 2} {
		e.NotNil(after[id].Pin, "store %d", id)
		e.Equal(before[id].Pin.As, after[id].Pin.As)
		e.InDelta(before[id].Pin.UntilUnixMS, after[id].Pin.UntilUnixMS, float64(time.Minute.Milliseconds()))
	}
	e.Nil(after[3].Pin)
}

func TestASuccessorUsesItsOwnModeUnlessTheAPISetOne(t *testing.T) {
	e := newEnv(t, harness.Options{Mode: "observe"})
	e.NoError(e.sidecar.Upgrade("--mode", "enforce"))
	e.Equal("enforce", e.status().Mode)
}

func TestTakeOverWithNobodyRunningIsAnOrdinaryStart(t *testing.T) {
	e := newEnv(t, harness.Options{Args: []string{"--take-over"}})
	e.requireServing()
	e.sidecar.Kill() // This leaves the socket behind.
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitReady())
	e.requireServing()
	e.NotContains(e.sidecar.Log(), "took over")
}

// The address of a Unix socket holds only 107 bytes.
func TestUpgradeInAStateDirectoryWithALongPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	e := newEnv(t, harness.Options{Args: []string{"--state-dir", dir}})
	e.upgrade()
	e.requireServing()
}
