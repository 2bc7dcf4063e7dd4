package main

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/workload"
)

const (
	busyReadsPerSecond = 20_000
	busyLength         = 15 * time.Second
	busyRegions        = 60
)

// measureBusyReaders begins snapshot reads and point gets in turn, however many are still open. Each
// is timed from when it was due, so a machine that cannot keep up does not hide that.
func measureBusyReaders(ctx context.Context, path string, figures recorder) error {
	return withRig(cluster.Config{Stores: testbed.Stores, Regions: busyRegions}, path, func(r rig) error {
		client, err := clients.NewTxn(r.pdAddrs)
		if err != nil {
			return err
		}
		defer client.Close()
		var keys [][]byte
		for region := range busyRegions {
			keys = append(keys, cluster.Key(region, "key"))
		}
		if err := forEach(keys, func(key []byte) error { return commit(ctx, client, key) }); err != nil {
			return err
		}
		// A machine that falls behind would otherwise never work off its backlog.
		reading, giveUp := context.WithCancel(ctx)
		defer giveUp()
		defer time.AfterFunc(leadIn+busyLength+workload.GiveUpAfter, giveUp).Stop()
		read := func(kind workload.Kind, key []byte) (err error) {
			ts := uint64(math.MaxUint64)
			if kind == workload.Snapshot {
				if ts, err = client.GetTimestamp(reading); err != nil {
					return err
				}
			}
			entry, err := client.GetSnapshot(ts).Get(reading, key)
			return checkValue(key, entry.Value, err)
		}

		start := time.Now()
		faultAt := start.Add(leadIn)
		defer time.AfterFunc(leadIn, func() { r.cluster.Store(illStore).SetFaults(cluster.Faults{PointReadsBlock: true}) }).Stop()
		operations := make([]workload.Operation, (leadIn+busyLength)/time.Second*busyReadsPerSecond)
		var open sync.WaitGroup
		for i := range operations {
			op := &operations[i]
			op.Kind, op.Began = steerable[i%len(steerable)], start.Add(time.Duration(i)*time.Second/busyReadsPerSecond)
			if early := time.Until(op.Began); early > 0 && wait.Sleep(ctx, early) != nil {
				break
			}
			open.Go(func() {
				op.Err = read(op.Kind, keys[rand.IntN(len(keys))])
				op.Took = time.Since(op.Began)
			})
		}
		figures.add("reads_per_s", float64(len(operations))/time.Since(start).Seconds())
		defer time.AfterFunc(leadOut, func() { r.cluster.Store(illStore).SetFaults(cluster.Faults{}) }).Stop()
		open.Wait()
		for _, kind := range steerable {
			felt := workload.Summarise(operations, "", kind, faultAt)
			figures.add(metricOf(kind, "over_1s"), float64(felt.Suffered))
			figures.add(metricOf(kind, "p99_ms"), milliseconds(felt.P99))
			figures.add(metricOf(kind, "worst_ms"), milliseconds(felt.Worst))
		}
		return ctx.Err()
	})
}
