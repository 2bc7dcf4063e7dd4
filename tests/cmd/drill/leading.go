package main

import (
	"context"
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	leadingLength = 15 * time.Second
	readDeadline  = time.Second
)

// measureStillLeading reads only regions of the ill store, from the moment of the fault.
func measureStillLeading(ctx context.Context, path string, figures recorder) error {
	return withRig(cluster.Config{Stores: stores, Regions: stores * defaultIllRegions}, path, func(r rig) error {
		keys := r.cluster.KeysLedBy(illStore)
		return withSnapshotReads(ctx, r, keys, func(read operation) error {
			goHalfDead(r.cluster.Store(illStore))
			result := loadFor(ctx, leadingLength, keys, func(ctx context.Context, key []byte) error {
				ctx, cancel := context.WithTimeout(ctx, readDeadline)
				defer cancel()
				return read(ctx, key)
			})
			figures.add("read_success_pct", 100*float64(result.done)/float64(max(1, result.done+result.failed)))
			figures.add("ops_per_s", float64(result.done)/leadingLength.Seconds())
			figures.add("failed_ops", float64(result.failed))
			return ctx.Err()
		})
	})
}
