package main

import (
	"context"
	"slices"
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	directPath  = "direct"
	sidecarPath = "sidecar"
	// tunedPath is a direct client with a short read timeout, the best that a user can do alone.
	tunedPath = "tuned"
	// killedPath is a direct client whose store is killed in place of the case's fault, which is
	// what an operator does to end that fault.
	killedPath = "direct-killed"
)

type drillCase struct {
	name, summary string
	scenario      *scenario // Without one, each path is measured by itself.
	measure       func(ctx context.Context, path string, figures recorder) error
	targets       []target
	extraPaths    []string // Measured between direct and sidecar.
	rounds        int      // Each figure is the median of so many: 1.
	sidecarOnly   bool     // The direct path would show nothing of its own.
	real          bool     // It measures real servers.
}

func realHistoryCase(binaries string) drillCase {
	return drillCase{
		name: "history", targets: realHistoryTargets, sidecarOnly: true, real: true,
		measure: func(ctx context.Context, _ string, figures recorder) error {
			return measureRealHistory(ctx, binaries, figures)
		},
	}
}

func setFaults(faults cluster.Faults) func(*cluster.Store) {
	return func(store *cluster.Store) { store.SetFaults(faults) }
}

var (
	goHalfDead  = setFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	noFailedOps = atMost("failed_ops", 0)
	harmless    = []target{
		atLeast("ops_per_s", 0.95).timesThatOf(directPath), fewExtraRequests,
		atMost("ejections", 0),
	}
)

var simulatorCases = slices.Concat(kvCases, restartCases, feedCases, captureCases, []drillCase{alertsCase})

var kvCases = []drillCase{
	{
		name:    "half-dead",
		summary: "a sweep: a store answers every read busy, and its leaders are moved",
		measure: recovery{fault: goHalfDead, verdict: "half-dead"}.measure,
		targets: []target{atMost("recovery_ms", 250), atMost("recovery_ms", 1.0/30).timesThatOf(directPath), noFailedOps},
	},
	{
		name:        "half-dead-tls",
		summary:     "half-dead, with mutual TLS on both hops",
		measure:     recovery{fault: goHalfDead, verdict: "half-dead", tls: true}.measure,
		targets:     []target{atMost("recovery_ms", 250), noFailedOps},
		sidecarOnly: true,
	},
	{
		name:    "refused",
		summary: "a sweep: a store is killed, and others are elected",
		rounds:  3, // Where the move falls in the direct client's backoff is chance.
		measure: recovery{fault: (*cluster.Store).Stop, verdict: "down", byElection: true}.measure,
		targets: []target{atMost("recovery_ms", 250), atMost("recovery_ms", 1).timesThatOf(directPath), noFailedOps},
	},
	{
		name:    "half-dead-late-pd",
		summary: "half-dead, and PD learns of the move 5 s late",
		measure: recovery{fault: goHalfDead, verdict: "half-dead", pdDelay: 5 * time.Second}.measure,
		targets: []target{atMost("recovery_ms", 1000), noFailedOps},
	},
	{
		name:       "half-dead-100k",
		summary:    "half-dead, with 100,000 regions of which the store leads 20,000",
		measure:    recovery{fault: goHalfDead, verdict: "half-dead", illRegions: 20_000}.measure,
		targets:    []target{atMost("worst_op_ms", 1000), atMost("pd_lookups", 1).timesThatOf(killedPath), noFailedOps},
		extraPaths: []string{killedPath},
	},
	{
		name:    "silent",
		summary: "a sweep: a store stops answering, with its connections left open",
		measure: recovery{fault: setFaults(cluster.Faults{Silent: true}), verdict: "down", byElection: true}.measure,
		targets: []target{atMost("recovery_ms", 2000), atMost("recovery_ms", 1).timesThatOf(directPath), noFailedOps},
	},
	{
		name:        "half-dead-leading-busy",
		summary:     "half-dead-leading, under 20,000 transactional reads a second",
		measure:     measureBusyReaders,
		targets:     append(forEachKind("over_1s", steerable, none), atLeast("reads_per_s", 0.99*busyReadsPerSecond)),
		sidecarOnly: true, // A direct client would only pile up a third of them.
	},
	{
		name:    "throttled-saturated",
		summary: "a healthy store limits its writes, and refuses the excess as busy",
		measure: measureThrottled,
		targets: harmless,
	},
	{
		name:    "overloaded",
		summary: "every store limits its reads, and refuses the excess as busy",
		measure: measureOverloaded,
		targets: harmless,
	},
	{
		name:    "history",
		summary: "raw operations and bank transfers are checked under random faults",
		measure: measureHistory,
		targets: []target{atMost("violations", 0), atLeast("operations", historyOperations), atLeast("faults", historyFaults)},
	},
}
