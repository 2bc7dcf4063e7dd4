package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	callers = 64
	// retryPause keeps a client that fails at once from spinning.
	retryPause = 10 * time.Millisecond
)

// forEach shares out the keys among the callers.
func forEach(keys [][]byte, visit func(key []byte) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for i := next.Add(1); i <= int64(len(keys)); i = next.Add(1) {
				if err := visit(keys[i-1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// sweep is one read of every key.
type sweep struct {
	mu        sync.Mutex
	openedAt  time.Time
	end       time.Time
	read      int
	failedOps int
	worstOp   time.Duration // Since openedAt.
	longestOp time.Duration
}

// open makes reads count from now on.
func (s *sweep) open() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openedAt = time.Now()
}

// run repeats each read until it succeeds in the open sweep, or the context ends.
func (s *sweep) run(ctx context.Context, keys [][]byte, read operation) {
	forEach(keys, func(key []byte) error {
		for ctx.Err() == nil && !s.try(ctx, key, read) {
			time.Sleep(retryPause)
		}
		return ctx.Err()
	})
	s.end = time.Now()
}

func (s *sweep) try(ctx context.Context, key []byte, read operation) (done bool) {
	start := time.Now()
	err := read(ctx, key)
	took := time.Since(start)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.longestOp = max(s.longestOp, took)
	if err != nil && ctx.Err() == nil {
		s.failedOps++
	}
	if s.openedAt.IsZero() {
		return false
	}
	s.worstOp = max(s.worstOp, min(took, time.Since(s.openedAt)))
	if err == nil {
		s.read++
	}
	return err == nil
}
