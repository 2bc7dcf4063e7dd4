package cluster

import (
	"context"
	"sync/atomic"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// readPoolThreads is the least that TiKV gives its shared pool by default.
const readPoolThreads = 4

// readPool is a few threads, and a limit on the reads that have entered and not yet ended. A read that
// waits for Raft keeps its place and gives up its thread.
type readPool struct {
	threads chan struct{}
	size    int32
	entered [3]atomic.Int32 // By the priority of the resource group.
}

// readPools are those of one store.
type readPools struct {
	shared      *readPool
	coprocessor map[kvrpcpb.CommandPri]*readPool // Empty if it uses the shared one.
}

func newReadPools(config Config) readPools {
	newPool := func() *readPool {
		return &readPool{threads: make(chan struct{}, readPoolThreads), size: int32(config.ReadPoolSize)}
	}
	pools := readPools{newPool(), map[kvrpcpb.CommandPri]*readPool{}}
	if config.SeparateReadPools {
		for priority := range kvrpcpb.CommandPri_name {
			pools.coprocessor[kvrpcpb.CommandPri(priority)] = newPool()
		}
	}
	return pools
}

// enter takes a place in the read's pool, and returns a nil pool if that is full.
func (p readPools) enter(cmd command, address *kvrpcpb.Context) (_ *readPool, leave func()) {
	pool, class := p.shared, priorityClass(address)
	if own := p.coprocessor[address.GetPriority()]; own != nil && cmd.name == "Coprocessor" {
		pool, class = own, 0 // Only the shared pool knows resource groups.
	}
	leave = func() { pool.entered[class].Add(-1) }
	if pool.entered[class].Add(1) > pool.size {
		leave()
		return nil, nil
	}
	return pool, leave
}

func priorityClass(address *kvrpcpb.Context) int {
	const low, medium, high = 0, 1, 2
	switch priority := address.GetResourceControlContext().GetOverridePriority(); {
	case priority >= 11:
		return high
	case priority >= 1 && priority <= 5:
		return low
	}
	return medium
}

// onThread runs one step of a read, after those that came before it.
func (p *readPool) onThread(ctx context.Context, step func() (any, error)) (any, error) {
	select {
	case p.threads <- struct{}{}:
		defer func() { <-p.threads }()
		return step()
	case <-ctx.Done():
		return nil, errAbandoned
	}
}
