package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/harness/clients"
)

const (
	rowBytes     = 100
	batchGetKeys = 4
	writtenKeys  = 2
)

// connectClient starts unmodified client-go, which the session's callers then share.
func connectClient(s *session) (err error) {
	if s.client, err = clients.NewTxn([]string{s.address}); err == nil {
		s.closers = append(s.closers, s.client)
	}
	return err
}

// transactions runs, in every ten, seven point reads, one batch read and two writes.
func transactions(s *session, caller int) (operation, error) {
	turn := caller
	return func() error {
		txn, err := s.client.Begin()
		if err != nil {
			return err
		}
		switch turn++; turn % 10 {
		case 0, 5:
			return write(s, txn)
		case 1:
			return readBatch(s, txn)
		}
		entry, err := txn.Get(s.ctx, randomRows(s.layout, 1)[0])
		if err == nil && len(entry.Value) != rowBytes {
			err = fmt.Errorf("read %d bytes, not %d", len(entry.Value), rowBytes)
		}
		return err
	}, nil
}

func write(s *session, txn *txnkv.KVTxn) error {
	for _, key := range randomRows(s.layout, writtenKeys) {
		if err := txn.Set(key, valueOf(key)); err != nil {
			return err
		}
	}
	return txn.Commit(s.ctx)
}

func readBatch(s *session, txn *txnkv.KVTxn) error {
	entries, err := txn.BatchGet(s.ctx, randomRows(s.layout, batchGetKeys))
	if err == nil && len(entries) != batchGetKeys {
		err = fmt.Errorf("read %d rows, not %d", len(entries), batchGetKeys)
	}
	return err
}

// randomRows returns keys in as many neighbouring regions.
func randomRows(l layout, count int) (keys [][]byte) {
	first := rand.N(l.Regions)
	for i := range count {
		keys = append(keys, append(regionPrefix((first+i)%l.Regions), keyOf(rowBytes)...))
	}
	return keys
}
