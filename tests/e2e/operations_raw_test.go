package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"tikv-sidecar/tests/cluster"
)

// key returns a key in the region with that index. A real cluster has regions of its own choosing.
func (e *env) key(region int, name string) []byte {
	return append([]byte(e.keyPrefix), cluster.Key(region, name)...)
}

// keysIn returns sorted keys, three in each of the regions from first to last.
func (e *env) keysIn(first, last int) (keys [][]byte) {
	for region := first; region <= last; region++ {
		keys = append(keys, e.key(region, "a"), e.key(region, "b"), e.key(region, "c"))
	}
	return keys
}

func reversed(keys [][]byte) [][]byte {
	keys = slices.Clone(keys)
	slices.Reverse(keys)
	return keys
}

func rawPointOperations(e *env) {
	client, key := e.rawClient(), e.key(0, "point")
	expect := func(want []byte) {
		e.t.Helper()
		got, err := client.Get(e.ctx, key)
		e.NoError(err)
		e.Equal(want, got)
	}
	expect(nil)
	e.NoError(client.Put(e.ctx, key, []byte("first")))
	expect([]byte("first"))
	e.NoError(client.Put(e.ctx, key, []byte{}))
	expect([]byte{})
	e.NoError(client.Delete(e.ctx, key))
	expect(nil)
}

func rawBatchesAndScans(e *env) {
	client, keys := e.rawClient(), e.keysIn(1, 6)
	start, end := e.key(1, ""), e.key(7, "")
	expectScan := func(want [][]byte) {
		e.t.Helper()
		gotKeys, gotValues, err := client.Scan(e.ctx, start, end, 100)
		e.NoError(err)
		e.Equal(want, gotKeys)
		e.Equal(want, gotValues)
	}
	e.NoError(client.BatchPut(e.ctx, keys, keys))
	values, err := client.BatchGet(e.ctx, [][]byte{keys[17], e.key(3, "missing"), keys[0]})
	e.NoError(err)
	e.Equal([][]byte{keys[17], nil, keys[0]}, values)
	expectScan(keys)

	// The client's cache is now outdated, in a region's bounds and in another's leader.
	if e.cluster != nil {
		e.NoError(e.cluster.Split(e.key(3, "b")))
		moved := e.cluster.RegionOf(e.key(5, "a"))
		e.NoError(e.cluster.TransferLeader(moved.Meta.Id, moved.Meta.Peers[1].StoreId))
	}
	expectScan(keys)
	backwards, _, err := client.ReverseScan(e.ctx, end, start, 10)
	e.NoError(err)
	e.Equal(reversed(keys)[:10], backwards)
	checksum, err := client.Checksum(e.ctx, start, end)
	e.NoError(err)
	e.EqualValues(len(keys), checksum.TotalKvs)

	e.NoError(client.BatchDelete(e.ctx, keys[:4]))
	e.NoError(client.DeleteRange(e.ctx, keys[8], end))
	expectScan(keys[4:8])
}

func rawCompareAndSwap(e *env) {
	client, key := e.rawClient(), e.key(8, "cas")
	for _, step := range []struct {
		expected, next, previous []byte
		swapped                  bool
	}{
		{nil, []byte("1"), nil, true},
		{nil, []byte("2"), []byte("1"), false},
		{[]byte("0"), []byte("2"), []byte("1"), false},
		{[]byte("1"), []byte("2"), []byte("1"), true},
	} {
		previous, swapped, err := client.CompareAndSwap(e.ctx, key, step.expected, step.next)
		e.NoError(err)
		e.Equal(step.previous, previous)
		e.Equal(step.swapped, swapped)
	}
}

// rawLargeValues exceeds a flow-control window, and then the size of a Raft entry.
func rawLargeValues(e *env) {
	client, key := e.rawClient(), e.key(9, "large")
	value := make([]byte, 3<<20)
	rand.NewChaCha8([32]byte{}).Read(value)
	e.NoError(client.Put(e.ctx, key, value))
	got, err := client.Get(e.ctx, key)
	e.NoError(err)
	e.True(bytes.Equal(value, got), "the value came back changed")
	e.ErrorContains(client.Put(e.ctx, key, make([]byte, 9<<20)), "raft_entry_too_large")
}

// rawConcurrentCallers fills batches, whose replies come back in another order.
func rawConcurrentCallers(e *env) {
	client := e.rawClient()
	failures := make([]error, 32)
	var callers sync.WaitGroup
	for caller := range failures {
		callers.Go(func() {
			for round := 0; round < 20 && failures[caller] == nil; round++ {
				key := e.key(10+round%5, fmt.Sprint(caller, "-", round))
				putErr := client.Put(e.ctx, key, key)
				value, getErr := client.Get(e.ctx, key)
				if putErr != nil || getErr != nil || !bytes.Equal(value, key) {
					failures[caller] = fmt.Errorf("%s read as %q (put: %v, get: %v)", key, value, putErr, getErr)
				}
			}
		})
	}
	callers.Wait()
	e.NoError(errors.Join(failures...))
}
