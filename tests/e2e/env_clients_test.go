package e2e

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/txnkv"
	"github.com/tikv/client-go/v2/util"
	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/harness/clients"
)

const concurrentCallers = 100

func (e *env) rawClient() *rawkv.Client {
	client, err := clients.NewRawTLS(e.pdAddrs(), e.clientFiles)
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

// txnClient has the certificates of the whole process, which useTLS sets.
func (e *env) txnClient() *txnkv.Client {
	client, err := clients.NewTxn(e.pdAddrs())
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

func forEachKey(keys [][]byte, visit func(key []byte) error) error {
	var group errgroup.Group
	group.SetLimit(concurrentCallers)
	for _, key := range keys {
		group.Go(func() error { return visit(key) })
	}
	return group.Wait()
}

// warmClient returns a raw client that has written, and so cached, every region of the ill store.
// Each key holds itself as its value.
func (e *env) warmClient() (*rawkv.Client, [][]byte) {
	client, keys := e.rawClient(), e.cluster.KeysLedBy(illStore)
	e.NoError(forEachKey(keys, func(key []byte) error { return client.Put(e.ctx, key, key) }))
	return client, keys
}

// readOwnName reads keys that hold themselves.
func readOwnName(ctx context.Context, client *rawkv.Client, keys ...[]byte) error {
	return forEachKey(keys, func(key []byte) error {
		value, err := client.Get(ctx, key)
		if err == nil && !bytes.Equal(key, value) {
			return fmt.Errorf("key %s holds %q", key, value)
		}
		return err
	})
}

// readBack requires readOwnName to succeed, and returns how often the client slept meanwhile.
func (e *env) readBack(client *rawkv.Client, keys ...[]byte) (backoffs int64) {
	e.t.Helper()
	var details util.ExecDetails
	e.NoError(readOwnName(context.WithValue(e.ctx, util.ExecDetailsKey, &details), client, keys...))
	return atomic.LoadInt64(&details.BackoffCount)
}
