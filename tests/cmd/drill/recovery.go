package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	stores        = 5
	illStore      = 1
	moveAfter     = time.Second
	giveUpAfter   = 60 * time.Second
	healthySweeps = 5
)

// recovery is a drill in which one store falls ill, and its leaders move a second later.
type recovery struct {
	fault      func(*cluster.Store)
	verdict    string        // The state in which the sidecar should put the store.
	illRegions int           // How many regions the store leads: 1,000.
	pdDelay    time.Duration // How long after the move PD learns of it: 100 ms.
}

func (d recovery) measure(ctx context.Context, path string, figures recorder) error {
	config := cluster.Config{
		Stores:          stores,
		Regions:         stores * cmp.Or(d.illRegions, 1000),
		HeartbeatDelay:  cmp.Or(d.pdDelay, 100*time.Millisecond),
		ManualElections: true, // Both faults then get their new leaders at the same, known time.
	}
	return withRig(config, path, func(r rig) error {
		keys := r.cluster.KeysLedBy(illStore)
		healthySweep, err := warmUp(ctx, r, keys)
		if err != nil {
			return err
		}
		return d.strike(ctx, r, keys, healthySweep, figures)
	})
}

// warmUp fills the client's cache, opens its connections to every store, and returns the median
// time of a sweep on the healthy cluster.
func warmUp(ctx context.Context, r rig, keys [][]byte) (time.Duration, error) {
	written := slices.Clone(keys)
	for region := range stores {
		written = append(written, cluster.Key(region, "warm"))
	}
	for _, key := range written {
		if err := r.client.Put(ctx, key, key); err != nil {
			return 0, err
		}
	}
	open := make(chan struct{})
	close(open)
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	var times []time.Duration
	for range healthySweeps {
		start := time.Now()
		result := sweep(ctx, r.client, keys, open)
		if result.unread > 0 || result.failedOps > 0 {
			return 0, errors.Join(fmt.Errorf("on the healthy cluster %d reads failed", result.failedOps), ctx.Err())
		}
		times = append(times, result.end.Sub(start))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func (d recovery) strike(ctx context.Context, r rig, keys [][]byte, healthySweep time.Duration, figures recorder) error {
	store, lookupsBefore := r.cluster.Store(illStore), r.cluster.CountRegionLookups()
	sweepCtx, endSweep := context.WithTimeout(ctx, moveAfter+giveUpAfter)
	defer endSweep()
	verdict := r.watchForVerdict(sweepCtx, illStore, d.verdict)

	var movedAt time.Time
	moved := make(chan struct{})
	faultAt := time.Now()
	d.fault(store)
	time.AfterFunc(time.Until(faultAt.Add(moveAfter)), func() {
		movedAt = time.Now()
		close(moved) // First, so that no read from a new leader is taken for an early one.
		store.MoveLeaders()
	})
	result := sweep(sweepCtx, r.client, keys, moved)
	endSweep()
	<-moved
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if result.unread > 0 {
		figures.addLowerBound("recovery_ms", milliseconds(giveUpAfter))
	} else {
		figures.add("recovery_ms", milliseconds(max(0, result.end.Sub(movedAt)-healthySweep)))
	}
	figures.add("sweep_ms", milliseconds(healthySweep))
	figures.add("failed_ops", float64(result.failedOps))
	figures.add("unread_regions", float64(result.unread))
	figures.add("worst_op_ms", milliseconds(result.worstOp))
	figures.add("pd_lookups", float64(r.cluster.CountRegionLookups()-lookupsBefore))
	if at, reached := <-verdict; reached {
		// The sidecar's clock has whole milliseconds.
		figures.add("detect_ms", float64(max(0, at.UnixMilli()-faultAt.UnixMilli())))
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
