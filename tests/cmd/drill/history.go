package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/history"
	"tikv-sidecar/tests/testbed"
)

const (
	historyOperations     = 1_000_000
	historyFaults         = 500
	realHistoryOperations = 100_000
	realHistoryFaults     = 50
	// The direct path only shows that the simulator and the checks are sound, so it runs shorter.
	directHistoryDivisor = 10
	violationsShown      = 5
)

var everyCure = []string{"--move-leaders"}

var historySeed = flag.Uint64("seed", uint64(rand.Uint32()), "")

var realHistoryTargets = []target{
	atMost("violations", 0), atLeast("operations", realHistoryOperations), atLeast("faults", realHistoryFaults),
}

func measureHistory(ctx context.Context, path string, figures recorder) error {
	divisor := 1
	if path != sidecarPath {
		divisor = directHistoryDivisor
	}
	return rigPlan{cluster: history.ClusterConfig, sidecar: harness.Options{Args: everyCure}}.with(path, func(r rig) error {
		return checkHistory(ctx, history.Simulated(r.cluster), r.sidecar, historyOperations/divisor, historyFaults/divisor, figures)
	})
}

// measureRealHistory has the sidecar's path only.
func measureRealHistory(ctx context.Context, binaries string, figures recorder) (err error) {
	c, err := testbed.Start(ctx, history.RealOptions(binaries))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	sidecar, err := harness.Start(harness.Options{PD: c.PDAddrs(), Args: everyCure})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sidecar.Close()) }()
	for _, reason := range history.LeftOut(c) {
		fmt.Fprintln(os.Stderr, "history: left out:", reason)
	}
	return checkHistory(ctx, history.Real(c), sidecar, realHistoryOperations, realHistoryFaults, figures)
}

func checkHistory(ctx context.Context, c history.Cluster, sidecar *harness.Sidecar, operations, faults int, figures recorder) error {
	defer history.ScaleDownClient()()
	reportedAt := time.Now()
	result, err := history.Run(ctx, history.Options{
		Cluster: c, Sidecar: sidecar, Seed: *historySeed,
		Until: func(p history.Progress) bool {
			if time.Since(reportedAt) > time.Minute {
				reportedAt = time.Now()
				fmt.Fprintf(os.Stderr, "history: %d operations and %d faults so far\n", p.Operations, p.Faults)
			}
			return p.Operations >= operations && p.Faults >= faults && p.EveryFault
		},
	})
	for _, violation := range result.Violations[:min(violationsShown, len(result.Violations))] {
		fmt.Fprintln(os.Stderr, "violation:", violation)
	}
	if err != nil {
		return fmt.Errorf("with --seed %d: %w", *historySeed, err)
	}
	figures.add("operations", float64(result.Operations))
	figures.add("faults", float64(result.Faults))
	figures.add("violations", float64(len(result.Violations)))
	figures.add("commits", float64(result.Commits))
	figures.add("in_doubt", float64(result.InDoubt))
	figures.add("failed_ops", float64(result.FailedOps))
	for _, action := range history.Actions {
		figures.add(action+"s", float64(result.Interventions[action]))
	}
	figures.add("seed", float64(*historySeed))
	return nil
}
