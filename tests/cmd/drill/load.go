package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/harness/clients"
)

// operation is one call of a client on a key that holds itself.
type operation func(ctx context.Context, key []byte) error

type loadResult struct{ done, failed int64 }

// loadFor has the callers repeat an operation on random keys. A call that the end cuts short is not
// counted.
func loadFor(ctx context.Context, length time.Duration, keys [][]byte, operate operation) loadResult {
	// Not a deadline, which would travel with the requests.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(length, cancel).Stop()
	var done, failed atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for ctx.Err() == nil {
				if err := operate(ctx, keys[rand.IntN(len(keys))]); err == nil {
					done.Add(1)
				} else if ctx.Err() == nil {
					failed.Add(1)
					time.Sleep(retryPause)
				}
			}
		})
	}
	running.Wait()
	return loadResult{done.Load(), failed.Load()}
}

func checkValue(key, value []byte, err error) error {
	if err == nil && !bytes.Equal(key, value) {
		return fmt.Errorf("key %s holds %q", key, value)
	}
	return err
}

// withSnapshotReads commits the keys, and gives a read at a new timestamp by a client with a warm
// cache.
func withSnapshotReads(ctx context.Context, r rig, keys [][]byte, use func(read operation) error) error {
	client, err := clients.NewTxn(r.pdAddrs)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := forEach(keys, func(key []byte) error { return commit(ctx, client, key) }); err != nil {
		return err
	}
	return use(func(ctx context.Context, key []byte) error {
		ts, err := client.GetTimestamp(ctx)
		if err != nil {
			return err
		}
		entry, err := client.GetSnapshot(ts).Get(ctx, key)
		return checkValue(key, entry.Value, err)
	})
}

func commit(ctx context.Context, client *txnkv.Client, key []byte) error {
	txn, err := client.Begin()
	if err != nil {
		return err
	}
	if err := txn.Set(key, key); err != nil {
		return err
	}
	return txn.Commit(ctx)
}
