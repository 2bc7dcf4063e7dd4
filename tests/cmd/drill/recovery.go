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
	stores            = 5
	illStore          = 1
	defaultIllRegions = 1000
	evictionTime      = time.Second
	electionTime      = 10 * time.Second // TiKV's shortest.
	giveUpAfter       = 60 * time.Second
	healthySweeps     = 5
)

// recovery is a drill in which one store falls ill, and all its leaders move at once.
type recovery struct {
	fault      func(*cluster.Store)
	verdict    string        // The state in which the sidecar should put the store.
	illRegions int           // How many regions the store leads: 1,000.
	pdDelay    time.Duration // How long after the move PD learns of it: 100 ms.
	byElection bool          // The leaders move after electionTime, and not after evictionTime.
	tls        bool
}

func (d recovery) measure(ctx context.Context, path string, figures recorder) error {
	if path == killedPath {
		d.fault = (*cluster.Store).Stop
	}
	config := cluster.Config{
		Stores:          stores,
		Regions:         stores * cmp.Or(d.illRegions, defaultIllRegions),
		HeartbeatDelay:  cmp.Or(d.pdDelay, 100*time.Millisecond),
		ManualElections: true, // Every fault then gets its new leaders at the same, known time.
	}
	return rigPlan{cluster: config, tls: d.tls}.with(path, func(r rig) error {
		keys := r.cluster.KeysLedBy(illStore)
		healthySweep, err := warmUp(ctx, r, keys)
		if err != nil {
			return err
		}
		return d.strike(ctx, r, keys, healthySweep, figures)
	})
}

// warmUp returns the median time of a sweep on the healthy cluster.
func warmUp(ctx context.Context, r rig, keys [][]byte) (time.Duration, error) {
	if err := r.fill(ctx, keys); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	var times []time.Duration
	for range healthySweeps {
		var s sweep
		s.open()
		s.run(ctx, keys, r.read)
		if s.read < len(keys) || s.failedOps > 0 {
			return 0, errors.Join(fmt.Errorf("on the healthy cluster %d reads failed", s.failedOps), ctx.Err())
		}
		times = append(times, s.end.Sub(s.openedAt))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func (d recovery) strike(ctx context.Context, r rig, keys [][]byte, healthySweep time.Duration, figures recorder) error {
	store, moveAfter := r.cluster.Store(illStore), evictionTime
	if d.byElection {
		moveAfter = electionTime
	}
	lookupsBefore, requestsBefore := r.cluster.CountRegionLookups(), r.cluster.CountRequests(cluster.Requests{})
	sweepCtx, endSweep := context.WithTimeout(ctx, moveAfter+giveUpAfter)
	defer endSweep()
	verdict := r.watchForVerdict(sweepCtx, illStore, d.verdict)

	var s sweep
	moved := make(chan struct{})
	faultAt := time.Now()
	d.fault(store)
	time.AfterFunc(time.Until(faultAt.Add(moveAfter)), func() {
		defer close(moved)
		s.open() // First, so that no read from a new leader is taken for an early one.
		store.MoveLeaders()
	})
	s.run(sweepCtx, keys, r.read)
	endSweep()
	<-moved
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if s.read < len(keys) {
		figures.addLowerBound("recovery_ms", milliseconds(giveUpAfter))
	} else {
		figures.add("recovery_ms", milliseconds(max(0, s.end.Sub(s.openedAt)-healthySweep)))
	}
	figures.add("sweep_ms", milliseconds(healthySweep))
	figures.add("failed_ops", float64(s.failedOps))
	figures.add("unread_regions", float64(len(keys)-s.read))
	figures.add("worst_op_ms", milliseconds(s.worstOp))
	figures.add("longest_op_ms", milliseconds(s.longestOp))
	figures.add("pd_lookups", float64(r.cluster.CountRegionLookups()-lookupsBefore))
	figures.add("sweep_requests", float64(r.cluster.CountRequests(cluster.Requests{})-requestsBefore))
	if at, reached := <-verdict; reached {
		// The sidecar's clock has whole milliseconds.
		figures.add("detect_ms", float64(max(0, at.UnixMilli()-faultAt.UnixMilli())))
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
