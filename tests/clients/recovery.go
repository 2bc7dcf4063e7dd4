package clients

import (
	"context"
	"errors"
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	stores      = 5
	illStore    = 1
	illRegions  = 96
	moveAfter   = time.Second
	pdDelay     = 100 * time.Millisecond
	giveUpAfter = 60 * time.Second
)

var recoveryCluster = cluster.Config{
	Stores: stores, Regions: stores * illRegions, HeartbeatDelay: pdDelay, ManualElections: true,
}

func makeHalfDead(store *cluster.Store) { store.SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy}) }

// recovery returns a case in which a store falls ill, and its leaders move a second later.
func recovery(fault func(*cluster.Store)) func(context.Context, rig) error {
	return func(ctx context.Context, r rig) error {
		steps, healthySweep, err := r.warmUp(ctx)
		if err != nil {
			return err
		}
		store, moved := r.cluster.Store(illStore), make(chan struct{})
		fault(store)
		var movedAt time.Time
		time.AfterFunc(moveAfter, func() {
			movedAt = time.Now()
			close(moved) // First, so that no answer from a new leader is taken for an early one.
			store.MoveLeaders()
		})
		sweepCtx, cancel := context.WithTimeout(ctx, moveAfter+giveUpAfter)
		defer cancel()
		result := r.sweep(sweepCtx, steps, moved)
		<-moved
		if result.undone > 0 {
			r.addLowerBound("recovery_ms", milliseconds(giveUpAfter))
		} else {
			r.add("recovery_ms", milliseconds(max(0, result.end.Sub(movedAt)-healthySweep)))
		}
		r.add("failed_ops", result.failed)
		r.add("unserved_regions", result.undone)
		r.add("worst_op_ms", milliseconds(result.worst))
		if result.lastFailure != nil {
			r.quote(result.lastFailure)
		}
		return errors.Join(result.fatal, ctx.Err())
	}
}

// warmUp fills the client's caches. It returns a step for each region of the ill store, by turns a
// raw read, a transactional read and a raw write, and how long they take on the healthy cluster.
func (r rig) warmUp(ctx context.Context) ([]step, time.Duration, error) {
	if err := r.awaitClient(ctx, len(r.cluster.Stores())); err != nil {
		return nil, 0, err
	}
	var writes, steps []step
	for i := range illRegions {
		k := key(i*stores+illStore-1, "key")
		api := []string{"raw", "txn", "raw"}[i%3]
		writes = append(writes, do(api, "put", k, k))
		if i%3 == 2 {
			steps = append(steps, writes[i])
		} else {
			steps = append(steps, do(api, "get", k).expect(k))
		}
	}
	var took time.Duration
	for _, round := range [][]step{writes, steps, steps, steps} {
		start := time.Now()
		if err := r.insist(ctx, round...); err != nil {
			return nil, 0, err
		}
		took = time.Since(start)
	}
	return steps, took, nil
}

func milliseconds(d time.Duration) int { return int(d.Milliseconds()) }
