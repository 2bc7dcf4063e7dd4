package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"

	"tikv-sidecar/tests/history"
)

const (
	historyOperations = 1_000_000
	historyFaults     = 500
	// The direct path only shows that the simulator and the checks are sound, so it runs shorter.
	directHistoryDivisor = 10
	violationsShown      = 5
)

var historySeed = flag.Uint64("seed", uint64(rand.Uint32()), "")

func measureHistory(ctx context.Context, path string, figures recorder) error {
	divisor := 1
	if path != sidecarPath {
		divisor = directHistoryDivisor
	}
	return withRig(history.ClusterConfig, path, func(r rig) error {
		result, err := history.Run(ctx, history.Options{
			Cluster: r.cluster, Sidecar: r.sidecar, Seed: *historySeed,
			Until: func(p history.Progress) bool {
				return p.Operations >= historyOperations/divisor && p.Faults >= historyFaults/divisor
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
		figures.add("seed", float64(*historySeed))
		return nil
	})
}
