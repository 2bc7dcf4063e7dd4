package main

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tikv/client-go/v2/rawkv"
)

const (
	callers = 64
	// retryPause keeps a client that fails at once from spinning.
	retryPause = 10 * time.Millisecond
)

type sweepResult struct {
	end       time.Time
	unread    int
	failedOps int
	worstOp   time.Duration
}

// sweep has the callers read every key, each of which holds itself, until the context ends. A read
// is repeated if it fails, or if it returns before open is closed.
func sweep(ctx context.Context, client *rawkv.Client, keys [][]byte, open <-chan struct{}) sweepResult {
	queue := make(chan []byte, len(keys))
	for _, key := range keys {
		queue <- key
	}
	close(queue)

	var mu sync.Mutex
	result := sweepResult{unread: len(keys)}
	read := func(key []byte) (done bool) {
		start := time.Now()
		value, err := client.Get(ctx, key)
		took, correct := time.Since(start), err == nil && bytes.Equal(value, key)
		mu.Lock()
		defer mu.Unlock()
		result.worstOp = max(result.worstOp, took)
		if done = correct && isClosed(open); done {
			result.unread--
		} else if !correct && ctx.Err() == nil {
			result.failedOps++
		}
		return done
	}
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for key := range queue {
				for ctx.Err() == nil && !read(key) {
					time.Sleep(retryPause)
				}
			}
		})
	}
	running.Wait()
	result.end = time.Now()
	return result
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
