package operator

import (
	"slices"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) replicaReads() int { return e.cluster.CountRequests(cluster.Requests{ReplicaRead: true}) }

// followerServes makes one snapshot read at the ill store, and tells who served it.
func (e *env) followerServes() bool {
	e.t.Helper()
	before := e.replicaReads()
	e.Nil(e.send(wire.Get(e.atIllStore(illKey), illKey, snapshotTS)))
	return e.replicaReads() > before
}

func (e *env) requireNoPinMetric() {
	e.t.Helper()
	e.False(slices.ContainsFunc(e.metrics(), func(s harness.Sample) bool { return s.Name == metricPrefix+"store_pinned" }))
}

func TestAPinIsShownUntilItIsReplacedOrRemoved(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()

	before := time.Now()
	pinned := askJSON[harness.Store](e, "pin", "1", "avoided", "--for", "1h30m")
	e.EqualValues(illStore, pinned.ID)
	e.Equal("avoided", pinned.Pin.As)
	const length = 90 * time.Minute
	e.WithinRange(time.UnixMilli(pinned.Pin.UntilUnixMS), before.Add(length-time.Second), time.Now().Add(length+time.Second))
	e.Contains(e.statusRow(illStore), "avoided")
	e.NotContains(e.statusRow(soundStore), "avoided")
	e.Equal(1, e.metric("store_pinned", "store", "1", "as", "avoided"))

	e.Regexp(`1\b.*trusted`, e.succeeded(e.ask("pin", "1", "trusted", "--for", "24h")))
	e.Equal("trusted", e.stores()[illStore].Pin.As)
	e.Equal(1, e.metric("store_pinned", "store", "1", "as", "trusted"))
	e.Equal(1, e.metric("store_pinned"))
	e.eventually("both pins are logged", func() bool {
		log := e.sidecar.Log()
		return len(linesMatching(log, `store 1\b.*avoided`)) > 0 && len(linesMatching(log, `store 1\b.*trusted`)) > 0
	})

	e.Contains(e.succeeded(e.ask("unpin", "1")), "1")
	e.requireUnchanged()
	e.requireNoPinMetric()
	e.Nil(askJSON[harness.Store](e, "unpin", "1").Pin, "a script may unpin twice")
}

func TestPinningAnUnknownStoreFails(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.requireFailure(e.ask("pin", "77", "avoided", "--for", "10m"), exitFailure, "77")
	e.requireFailure(e.ask("unpin", "77", "--json"), exitFailure, "77")
	e.requireUnchanged()
}

func TestAnAvoidedStoreLosesItsSnapshotReadsAndKeepsItsWrites(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	client, err := clients.NewTxn([]string{e.sidecar.Addr})
	e.NoError(err)
	defer client.Close()

	// Until the sidecar has heard of a region's followers, its reads go to the leader.
	_, err = e.wire.PD.GetRegion(e.ctx, &pdpb.GetRegionRequest{Header: e.wire.Header, RegionKey: illKey})
	e.NoError(err)
	e.succeeded(e.ask("pin", "1", "avoided", "--for", "1h"))
	e.True(e.followerServes())
	for _, key := range e.cluster.KeysLedBy(illStore) {
		txn, err := client.Begin()
		e.NoError(err)
		e.NoError(txn.Set(key, key))
		e.NoError(txn.Commit(e.ctx))
		e.Equal(1, e.cluster.TimesApplied("Prewrite", key))
		ts, err := client.GetTimestamp(e.ctx)
		e.NoError(err)
		response, err := e.wire.Send(e.ctx, e.listenerOf(illStore), wire.Batch, wire.Get(e.atIllStore(key), key, ts))
		e.Nil(e.regionErrorOf(response, err))
		e.Equal(key, response.Resp.(*kvrpcpb.GetResponse).Value)
	}
	e.Zero(e.cluster.CountRequests(cluster.Requests{Store: illStore, Command: "Get", Agent: cluster.GoAgent}))

	// No follower may serve a raw read, so the store still has to.
	e.Nil(e.send(wire.RawPut(e.atIllStore(illKey), illKey, "value")))
	e.Nil(e.send(e.rawRead(illKey)))

	steered := slices.DeleteFunc(e.decisions(), func(d decision) bool { return d.Action != "follower_read" })
	e.NotEmpty(steered)
	e.Regexp("pin|operator", steered[0].Evidence)

	e.succeeded(e.ask("unpin", "1"))
	e.eventually("the leader serves again", func() bool { return !e.followerServes() })
}

func TestATrustedStoreIsNeverSteered(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	keys, send := e.evictHalfDead(illStore), e.openStream()
	e.awaitHint(send, keys[0])

	e.succeeded(e.ask("pin", "1", "trusted", "--for", "1h"))
	e.eventually("the store's own reply comes through", func() bool { return send(e.rawRead(keys[0])).GetServerIsBusy() != nil })
	interventions := e.metric("interventions_total")
	for range 10 {
		for _, key := range keys {
			e.requireBusy(send(e.rawRead(key)))
			e.requireBusy(send(wire.Get(e.atIllStore(key), key, snapshotTS)))
		}
	}
	e.Equal(interventions, e.metric("interventions_total"))
	e.Zero(e.replicaReads())

	e.succeeded(e.ask("unpin", "1"))
	e.awaitHint(send, keys[1])
}

func TestRequestsForATrustedDeadStoreFailAsTheyWouldDirectly(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.succeeded(e.ask("pin", "1", "trusted", "--for", "1h"))
	for _, key := range e.evictKilled(illStore) {
		e.requireLostOnBothPaths(key)
	}
	e.Zero(e.metric("interventions_total", "action", "hint"))
	e.Zero(e.metric("interventions_total", "action", "hold"))
}

func TestAPinRunsOut(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.succeeded(e.ask("pin", "1", "avoided", "--for", "1h"))
	e.eventually("a follower serves", e.followerServes)

	// Shortening a pin that is seen to work leaves nothing for a slow machine to miss.
	until := askJSON[harness.Store](e, "pin", "1", "avoided", "--for", "1s").Pin.UntilUnixMS
	e.eventually("the pin is gone", func() bool { return e.stores()[illStore].Pin == nil })
	e.GreaterOrEqual(time.Now().UnixMilli(), until-100, "it ran out early")
	e.eventually("the leader serves again", func() bool { return !e.followerServes() })
	e.requireNoPinMetric()
}
