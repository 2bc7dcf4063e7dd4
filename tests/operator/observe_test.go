package operator

import (
	"slices"
	"testing"

	"github.com/tikv/client-go/v2/rawkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

// warmClient has written, and so cached, the region of illKey.
func (e *env) warmClient() *rawkv.Client {
	client, err := clients.NewRaw([]string{e.sidecar.Addr})
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	e.NoError(client.Put(e.ctx, illKey, []byte("value")))
	return client
}

// requireBusyOnBothPaths wants the very reply that the ill store gives to a direct client.
func (e *env) requireBusyOnBothPaths(key []byte) {
	e.t.Helper()
	for _, transport := range wire.Transports {
		direct := e.regionErrorOf(e.wire.Send(e.ctx, e.cluster.Store(illStore).Addr(), transport, e.rawRead(key)))
		e.requireBusy(direct)
		e.Equal(direct, e.regionErrorOf(e.wire.Send(e.ctx, e.listenerOf(illStore), transport, e.rawRead(key))))
	}
}

// requireLostOnBothPaths wants a transport failure, and no region error.
func (e *env) requireLostOnBothPaths(key []byte) {
	e.t.Helper()
	for _, transport := range wire.Transports {
		for _, addr := range []string{e.cluster.Store(illStore).Addr(), e.listenerOf(illStore)} {
			response, err := e.wire.Send(e.ctx, addr, transport, e.rawRead(key))
			e.Error(err, "%s at %s got %v", transport, addr, response)
			e.NoError(e.ctx.Err(), "it was never answered")
		}
	}
}

// awaitObservedHint repeats a read until the journal has the hint that enforce would have given.
func (e *env) awaitObservedHint(read func(key []byte), key []byte, state string) {
	e.t.Helper()
	region := e.cluster.RegionOf(key)
	e.eventually("the hint is journalled", func() bool {
		read(key)
		return slices.ContainsFunc(e.decisions(), func(d decision) bool {
			return d.Action == "hint" && d.Store == illStore && d.Region == region.Meta.Id &&
				d.ToStore == region.Leader.StoreId && d.State == state
		})
	})
}

func (e *env) requireOnlyObserved(hints int) {
	e.t.Helper()
	e.Zero(e.metric("interventions_total"))
	e.GreaterOrEqual(e.metric("observed_interventions_total", "store", "1", "action", "hint"), hints)
	for _, decision := range e.decisions() {
		e.False(decision.Enforced, "%+v", decision)
	}
	e.Regexp("would|observe", e.succeeded(e.ask("explain", "--limit", "1")), "it must not pass for a real intervention")
}

func TestObserveOnlyRecordsTheHintsForAHalfDeadStore(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	keys := e.evictHalfDead(illStore)
	for _, key := range keys {
		e.awaitObservedHint(e.requireBusyOnBothPaths, key, "half-dead")
	}
	e.requireOnlyObserved(len(keys))
}

func TestObserveOnlyRecordsTheHintsForAKilledStore(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	client, keys := e.warmClient(), e.evictKilled(illStore)
	for _, key := range keys {
		e.awaitObservedHint(e.requireLostOnBothPaths, key, "down")
	}
	value, err := client.Get(e.ctx, illKey)
	e.NoError(err, "a client finds its own way round a dead store")
	e.Equal("value", string(value))
	e.requireOnlyObserved(len(keys))

	e.succeeded(e.ask("mode", "enforce"))
	e.eventually("the read is hinted", func() bool {
		response, err := e.wire.Send(e.ctx, e.listenerOf(illStore), wire.Unary, e.rawRead(keys[1]))
		return err == nil && e.regionErrorOf(response, nil).GetNotLeader() != nil
	})
}

func TestObserveOnlyRecordsAFollowerRead(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	e.cluster.Store(illStore).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	e.eventually("the follower read is counted", func() bool {
		e.requireBusy(e.send(wire.Get(e.atIllStore(illKey), illKey, snapshotTS)))
		return e.metric("observed_interventions_total", "store", "1", "action", "follower_read") > 0
	})
	e.Zero(e.replicaReads())
	e.requireOnlyObserved(0)
}

func TestSwitchingToEnforceFreesAStuckClient(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	client := e.warmClient()
	e.evictHalfDead(illStore)
	var value []byte
	read := make(chan error, 1)
	go func() {
		var err error
		value, err = client.Get(e.ctx, illKey)
		read <- err
	}()
	e.eventually("the client has asked the ill store twice", func() bool {
		return e.cluster.CountRequests(cluster.Requests{Store: illStore, Agent: cluster.GoAgent, Outcome: cluster.Busy}) >= 2
	})
	e.Empty(read)
	e.Zero(e.metric("interventions_total"))

	e.succeeded(e.ask("mode", "enforce"))
	e.NoError(<-read)
	e.Equal("value", string(value))
	e.Positive(e.metric("interventions_total", "store", "1", "action", "hint"))
}

func TestSteeringStartsAndStopsOnAnOpenStream(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	send := e.openStream()
	e.Nil(send(e.rawRead(illKey)))
	e.evictHalfDead(illStore)
	e.awaitObservedHint(func(key []byte) { e.requireBusy(send(e.rawRead(key))) }, illKey, "half-dead")

	e.succeeded(e.ask("mode", "enforce"))
	e.awaitHint(send, illKey)
	e.eventually("the journal tells this hint from the earlier ones", func() bool {
		return slices.ContainsFunc(e.decisions(), func(d decision) bool { return d.Action == "hint" && d.Enforced })
	})

	e.succeeded(e.ask("mode", "observe"))
	e.eventually("the store's own reply comes through", func() bool { return send(e.rawRead(illKey)).GetServerIsBusy() != nil })
}
