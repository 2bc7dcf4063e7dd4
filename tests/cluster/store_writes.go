package cluster

import (
	"context"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// write takes a write through admission and Raft. Once it is committed it is applied, even if the
// store dies.
func (p *storeProcess) write(ctx context.Context, cmd command, request regionRequest) (response any, err error) {
	c := p.cluster
	if response := c.config.checkAPIVersion(cmd, request); response != nil {
		return response, nil
	}
	if refusal, err := p.admitWrite(ctx, cmd, request); refusal != nil || err != nil {
		return cmd.refusal(refusal), err
	}
	region, refusal, err := p.awaitRegion(ctx, cmd, request)
	if refusal != nil || err != nil {
		return cmd.refusal(refusal), err
	}
	if response := c.config.checkKeys(cmd, request, region); response != nil {
		return response, nil
	}
	if ctx.Err() != nil {
		return nil, errAbandoned
	}
	untilApplied := p.replicate(region) + p.Faults().ApplyLag
	apply := func() { response, err = c.withStorage(func() any { return c.apply(cmd, request, region) }) }
	if untilApplied == 0 && !p.Faults().ApplyHangs {
		c.backlog.skip(region)
		apply()
		return response, err
	}
	defer p.memoryLocks.hold(request, c.Now())()
	entry := c.backlog.add(region, p, request, apply)
	sleep(ctx, untilApplied)
	p.waitWhile(ctx, func(f Faults) bool { return f.ApplyHangs })
	c.backlog.applyThrough(region, func(e *logEntry) bool { return e == entry })
	return response, err
}

// replicate gives an entry to every replica's disk, and returns how long the leader's own will take.
func (p *storeProcess) replicate(region Region) (untilPersisted time.Duration) {
	p.cluster.regions.NoteWrite(region)
	for _, peer := range region.Meta.Peers {
		store := p.cluster.Store(peer.StoreId)
		if takes := store.disk.append(store.Faults().LogWriteTime); store == p.Store {
			untilPersisted = takes
		}
	}
	return untilPersisted
}

func (c *Cluster) apply(cmd command, request any, region Region) any {
	response := c.execute(request, region)
	if outcomeOf(response, nil) == Served {
		c.counters.noteApplied(cmd.name, keysOf(request))
	}
	return response
}

// execute gives an async or one-phase commit a timestamp of its own. TiKV lets it equal another
// transaction's start, but in the mock that one's rollback would then erase the commit.
func (c *Cluster) execute(write any, region Region) (response any) {
	prewrite, _ := write.(*kvrpcpb.PrewriteRequest)
	if !prewrite.GetUseAsyncCommit() && !prewrite.GetTryOnePc() {
		return c.storage.Execute(write, region.Meta)
	}
	c.clock.withLatest(func(ts uint64) {
		prewrite.MinCommitTs = max(prewrite.MinCommitTs, ts)
		response = c.storage.Execute(write, region.Meta)
	})
	return response
}
