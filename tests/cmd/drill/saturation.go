package main

import (
	"context"
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	saturationLength = 20 * time.Second
	// The rates are far below what the machine can relay, so that the stores are the limit, and the
	// queues are shorter than the callers are many, so that some requests are refused.
	throttledWritesPerSecond = 500
	throttledQueueLength     = 32
	overloadedReadsPerSecond = 200
	overloadedQueueLength    = 8
)

var saturatedCluster = cluster.Config{Stores: stores, Regions: stores * defaultIllRegions}

// measureThrottled writes a key of the throttling store and reads it back, as one operation.
func measureThrottled(ctx context.Context, path string, figures recorder) error {
	return withRig(saturatedCluster, path, func(r rig) error {
		keys := r.cluster.KeysLedBy(illStore)
		if err := r.fill(ctx, keys); err != nil {
			return err
		}
		r.cluster.Store(illStore).SetFaults(cluster.Faults{WritesPerSecond: throttledWritesPerSecond, QueueLength: throttledQueueLength})
		return saturate(ctx, r, keys, figures, func(ctx context.Context, key []byte) error {
			if err := r.client.Put(ctx, key, key); err != nil {
				return err
			}
			return r.read(ctx, key)
		})
	})
}

// measureOverloaded uses snapshot reads, which are the ones that the sidecar could multiply.
func measureOverloaded(ctx context.Context, path string, figures recorder) error {
	return withRig(saturatedCluster, path, func(r rig) error {
		var keys [][]byte
		for region := range saturatedCluster.Regions {
			keys = append(keys, cluster.Key(region, "key"))
		}
		return withSnapshotReads(ctx, r, keys, func(read operation) error {
			for _, store := range r.cluster.Stores() {
				store.SetFaults(cluster.Faults{ReadsPerSecond: overloadedReadsPerSecond, QueueLength: overloadedQueueLength})
			}
			return saturate(ctx, r, keys, figures, read)
		})
	})
}

func saturate(ctx context.Context, r rig, keys [][]byte, figures recorder, operate operation) error {
	requestsBefore := r.cluster.CountRequests(cluster.Requests{})
	result := loadFor(ctx, saturationLength, keys, operate)
	figures.add("ops_per_s", float64(result.done)/saturationLength.Seconds())
	figures.add("store_requests", float64(r.cluster.CountRequests(cluster.Requests{})-requestsBefore))
	figures.add("busy_replies", float64(r.cluster.CountRequests(cluster.Requests{Outcome: cluster.Busy})))
	figures.add("failed_ops", float64(result.failed))
	if r.sidecar != nil {
		figures.add("ejections", float64(len(r.sidecar.Ejections())))
	}
	return ctx.Err()
}
