package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tikv/client-go/v2/rawkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

var halfDead = cluster.Faults{ReadPool: cluster.ReadsBusy}

// requireStuck shows a fault: the client asks the ill store for a key, again and again if it is
// answered, and never another store.
func (e *env) requireStuck(client *rawkv.Client, key []byte) {
	e.t.Helper()
	ctx, giveUp := context.WithCancel(e.ctx)
	defer giveUp()
	reading := inBackground(func() error { return readOwnName(ctx, client, key) })
	if faults := e.cluster.Store(illStore).Faults(); faults.Silent || faults.LinkCut {
		e.pause(4 * briefWait)
	} else {
		e.waitUntil("the client has asked the ill store twice", func() bool {
			return e.clientRequests(illStore, "RawGet", cluster.Busy) >= 2 || len(reading) > 0
		})
	}
	giveUp()
	e.Error(<-reading)
	e.Equal(e.clientRequests(illStore, "RawGet", ""), e.clientRequests(0, "RawGet", ""), "another store was asked")
}

// requireExplained checks that the log and the metrics tell of a verdict and of the hints.
func (e *env) requireExplained(state string) {
	e.t.Helper()
	store := fmt.Sprint(illStore)
	e.NotEmpty(e.stores()[illStore].Reason)
	e.Equal(1, e.metric("store_state", "store", store, "state", state))
	e.Positive(e.metric("store_state_changes_total", "store", store, "state", state))
	e.Positive(e.metric("interventions_total", "store", store, "action", "hint"))
	e.waitUntil("the verdict is logged", func() bool {
		return slices.ContainsFunc(e.sidecar.StateChanges(), func(change harness.StateChange) bool {
			return change.StoreID == illStore && change.To == state && change.Reason != ""
		})
	})
}

// requireBackInService heals the ill store, hands it a region and reads from it.
func (e *env) requireBackInService(key []byte) {
	e.t.Helper()
	e.NoError(e.cluster.Store(illStore).Heal())
	e.NoError(e.cluster.TransferLeader(e.cluster.RegionOf(key).Meta.Id, illStore))
	e.waitUntil("the healed store serves", func() bool {
		return e.send(wire.Batch, wire.RawGet(e.atIllStore(key), key)).served()
	})
	_, err := e.sidecar.WaitState(illStore, "probation", "healthy")
	e.NoError(err)
}

func TestHalfDeadStoreIsEscaped(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Regions: 100}, halfDeadStoreIsEscaped)
}

func halfDeadStoreIsEscaped(e *env) {
	client, keys := e.warmClient()
	e.cluster.Store(illStore).SetFaults(halfDead)
	e.cluster.Store(illStore).MoveLeaders()
	if e.sidecar == nil {
		e.requireStuck(client, keys[0])
		return
	}
	e.readBack(client, keys[0])
	_, err := e.sidecar.WaitState(illStore, "half-dead")
	e.NoError(err)
	e.Zero(e.readBack(client, keys[1:]...), "the client slept")
	e.requireExplained("half-dead")
	e.requireBackInService(keys[0])
}

func TestRefusedStoreIsEscaped(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Regions: 100, ManualElections: true}, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.Store(illStore).Stop()
		e.cluster.Store(illStore).MoveLeaders()
		firstBackoffs := e.readBack(client, keys[0])
		if e.sidecar == nil {
			e.Positive(firstBackoffs, "a direct client sleeps before it looks elsewhere")
			e.readBack(client, keys[1:]...)
			return
		}
		_, err := e.sidecar.WaitState(illStore, "down")
		e.NoError(err)
		e.Zero(e.readBack(client, keys[1:]...), "the client slept")
		e.requireExplained("down")
		e.requireBackInService(keys[0])
	})
}

// Here the fault comes first, and the election and PD's news of it follow in their own time.
func TestWorkloadSurvivesAFaultBeforeTheElection(t *testing.T) {
	t.Parallel()
	config := cluster.Config{ElectionTimeout: 300 * time.Millisecond, HeartbeatDelay: 100 * time.Millisecond}
	for name, fault := range map[string]func(*cluster.Store){
		"refused": (*cluster.Store).Stop,
		"half-dead": func(store *cluster.Store) {
			store.SetFaults(halfDead)
			time.AfterFunc(config.ElectionTimeout, func() { store.MoveLeaders() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newSidecarEnv(t, config, "enforce")
			raw, keys := e.warmClient()
			txn := e.txnClient()
			e.commitAs("2pc", e.begin(txn), "before", keys...)

			fault(e.cluster.Store(illStore))
			e.requireCommitted(txn, "before", keys...)
			e.commitAs("2pc", e.begin(txn), "after", keys...)
			e.requireCommitted(txn, "after", keys...)
			e.readBack(raw, keys...)
		})
	}
}

func TestHintNamesTheRealLeader(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		e := newSidecarEnv(t, cluster.Config{}, "enforce")
		keys := e.cluster.KeysLedBy(illStore)
		e.cluster.Store(illStore).SetFaults(halfDead)
		e.cluster.Store(illStore).MoveLeaders()
		e.waitForVerdict("half-dead")
		for _, key := range keys {
			e.requireHint(e.send(transport, wire.RawGet(e.atIllStore(key), key)), key)
		}
	})
}
