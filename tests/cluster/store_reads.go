package cluster

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// read takes a read through its pool: a first turn on a thread, the wait for a snapshot, and a second
// turn. Nothing but the store's death takes it out of the queue.
func (p *storeProcess) read(ctx context.Context, cmd command, request regionRequest) (any, error) {
	arrived := time.Now()
	if refusal := p.admitRead(cmd, request.GetContext()); refusal != nil {
		return cmd.refusal(refusal), nil
	}
	pool, leave := p.pools.enter(cmd, request.GetContext())
	if pool == nil {
		return cmd.refusal(poolFull(cmd)), nil
	}
	defer leave()
	if refusal, err := p.waitBehindOtherLoad(ctx, cmd); refusal != nil || err != nil {
		return cmd.refusal(refusal), err
	}
	response, err := pool.onThread(ctx, func() (any, error) { return p.beginRead(ctx, cmd, request, arrived) })
	if response != nil || err != nil {
		return response, err
	}
	region, refusal, err := p.awaitRegion(ctx, cmd, request)
	if refusal != nil || err != nil {
		return cmd.refusal(refusal), err
	}
	if p.leads(region) {
		p.cluster.backlog.applyThrough(region, func(e *logEntry) bool { return e.leader != p })
	} else if !request.GetContext().StaleRead { // A follower catches up first.
		if err := sleep(ctx, p.Faults().ApplyLag+p.disk.timeToDrain()); err != nil {
			return nil, err
		}
		p.cluster.backlog.applyAtFollower(region)
	}
	return pool.onThread(ctx, func() (any, error) { return p.finishRead(ctx, cmd, request, region, arrived) })
}

// beginRead returns no response for a read that goes on.
func (p *storeProcess) beginRead(ctx context.Context, cmd command, request regionRequest, arrived time.Time) (any, error) {
	if isOverdue(cmd, request, arrived) {
		return cmd.refusal(busy(reasonDeadline, 0)), nil
	}
	if response := p.cluster.config.checkAPIVersion(cmd, request); response != nil {
		return response, nil
	}
	if !cmd.isPointRead() {
		return nil, nil
	}
	if err := p.waitWhile(ctx, func(f Faults) bool { return f.PointReadsBlock }); err != nil {
		return nil, err
	}
	keys := keysOf(request)
	isRead := func(key []byte) bool {
		return slices.ContainsFunc(keys, func(k []byte) bool { return bytes.Equal(k, key) })
	}
	if lock := p.memoryLocks.blocking(request, isRead); lock != nil {
		return cmd.keyError(&kvrpcpb.KeyError{Locked: lock}), nil
	}
	return nil, nil
}

func (p *storeProcess) finishRead(ctx context.Context, cmd command, request regionRequest, region Region, arrived time.Time) (any, error) {
	c := p.cluster
	if isOverdue(cmd, request, arrived) {
		return cmd.refusal(busy(reasonDeadline, 0)), nil
	}
	if response := c.config.checkKeys(cmd, request, region); response != nil {
		return response, nil
	}
	if err := p.waitWhile(ctx, func(f Faults) bool { return f.CoprocessorBlocks && cmd.name == "Coprocessor" }); err != nil {
		return nil, err
	}
	if err := sleep(ctx, p.Faults().slowReadTime(cmd, request)); err != nil {
		return nil, err
	}
	response, err := c.withStorage(func() any { return c.storage.Execute(request, region.Meta) })
	if stale := c.backlog.staleAnswer(region, cmd, request); stale != nil && p.leads(region) {
		return stale, nil
	}
	return response, err
}

// isOverdue is asked only when a read gets a thread. Scans and raw reads have no deadline.
func isOverdue(cmd command, request regionRequest, arrived time.Time) bool {
	limit := time.Duration(request.GetContext().GetMaxExecutionDurationMs()) * time.Millisecond
	return (cmd.isPointRead() || cmd.name == "Coprocessor") && limit > 0 && time.Since(arrived) > limit
}

func (f Faults) slowReadTime(cmd command, request any) (total time.Duration) {
	for range keysOf(request) {
		if cmd.isPointRead() && rand.Float64() < f.SlowReadShare {
			total += f.SlowReadTime
		}
	}
	return total
}
