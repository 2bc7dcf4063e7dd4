package e2e

import (
	"context"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

// The checks of the sidecar's own reports hold trivially on the direct path.

// waitForVerdict keeps reading from the ill store until the sidecar has put it in a state.
func (e *env) waitForVerdict(state string) {
	e.t.Helper()
	if e.sidecar == nil {
		return
	}
	key := cluster.Key(0, "key")
	e.waitUntil("the store is "+state, func() bool {
		e.tryIllStore(key, 250*time.Millisecond)
		return e.stores()[illStore].State == state
	})
}

// tryIllStore gives the sidecar one read to judge by, whatever becomes of it.
func (e *env) tryIllStore(key []byte, patience time.Duration) {
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	e.attempt(ctx, e.stores()[illStore].Listen, wire.Batch, wire.RawGet(e.atIllStore(key), key))
}

func (e *env) stores() map[uint64]harness.Store {
	stores, err := e.sidecar.Stores()
	e.NoError(err)
	return stores
}

func (e *env) metric(name string, labels ...string) int {
	metrics, err := e.sidecar.Metrics()
	e.NoError(err)
	return int(metrics.Sum("tikv_sidecar_"+name, labels...))
}

func (e *env) requireNoIntervention() {
	e.t.Helper()
	if e.sidecar != nil {
		e.Zero(e.metric("interventions_total"), "the sidecar intervened")
	}
}

// requireNothingRerouted allows holds, which only delay the store's own reply, and the cures for
// lateness, which a busy machine can cause at any store.
func (e *env) requireNothingRerouted() {
	e.t.Helper()
	if e.sidecar != nil {
		for _, reason := range []string{"leader_moved", "route_outdated", "no_leader_in_time", "still_leads"} {
			e.Zero(e.metric("interventions_total", "reason", reason), reason)
		}
	}
}

func (e *env) requireNobodyEjected() {
	e.t.Helper()
	if e.sidecar != nil {
		e.Empty(e.sidecar.Ejections())
	}
}

// requireNobodyDoubted allows a late probe and late replies, which a busy machine can cause at any store.
func (e *env) requireNobodyDoubted() {
	e.t.Helper()
	if e.sidecar != nil {
		for _, change := range e.sidecar.StateChanges() {
			if change.To != "slow" && change.To != "healthy" {
				e.Equal("a probe is overdue", change.Reason, "%+v", change)
			}
		}
	}
}

// clientRequests counts what clients, as opposed to the sidecar's probes, have sent to a store.
func (e *env) clientRequests(storeID uint64, command string, outcome cluster.Outcome) int {
	return e.cluster.CountRequests(cluster.Requests{Store: storeID, Command: command, Outcome: outcome, Agent: cluster.GoAgent})
}

// sidecarRequests counts the sidecar's own probes and lookups.
func (e *env) sidecarRequests(storeID uint64, outcome cluster.Outcome) int {
	return e.cluster.CountRequests(cluster.Requests{Store: storeID, Outcome: outcome, Agent: sidecarAgent})
}

const sidecarAgent = "tikv-sidecar"

func (e *env) replicaReads() int { return e.cluster.CountRequests(cluster.Requests{ReplicaRead: true}) }

// waitUntilInside waits until that many client requests are stuck in the ill store.
func (e *env) waitUntilInside(requests int) {
	e.t.Helper()
	e.waitUntil("the requests inside the store are as many as expected", func() bool {
		return e.clientRequests(illStore, "", cluster.Pending) == requests
	})
}

// allowance is the count that a rate has permitted since a moment. A slow machine only raises it.
func allowance(burst int, perSecond float64, since time.Time) int {
	return burst + int(perSecond*time.Since(since).Seconds())
}
