package e2e

import (
	"encoding/json"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	tikverr "github.com/tikv/client-go/v2/error"
	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/oracle"
	"github.com/tikv/client-go/v2/txnkv"
	"github.com/tikv/client-go/v2/txnkv/transaction"

	"tikv-sidecar/tests/harness/wire"
)

func (e *env) begin(client *txnkv.Client) *txnkv.KVTxn {
	e.t.Helper()
	txn, err := client.Begin()
	e.NoError(err)
	return txn
}

func (e *env) timestamp(client *txnkv.Client) uint64 {
	e.t.Helper()
	ts, err := client.GetTimestamp(e.ctx)
	e.NoError(err)
	return ts
}

// commitAs puts the value in all the keys, and commits by the named protocol, with no fallback.
func (e *env) commitAs(protocol string, txn *txnkv.KVTxn, value string, keys ...[]byte) {
	e.t.Helper()
	txn.SetEnableAsyncCommit(protocol == "async_commit")
	txn.SetEnable1PC(protocol == "1pc")
	var info transaction.TxnInfo
	txn.SetCommitCallback(func(encoded string, _ error) { json.Unmarshal([]byte(encoded), &info) })
	for _, key := range keys {
		e.NoError(txn.Set(key, []byte(value)))
	}
	e.NoError(txn.Commit(e.ctx))
	e.Equal(protocol, info.TxnCommitMode)
}

// requireCommitted checks what a new transaction reads. An empty value means none.
func (e *env) requireCommitted(client *txnkv.Client, want string, keys ...[]byte) {
	e.t.Helper()
	snapshot := client.GetSnapshot(e.timestamp(client))
	for _, key := range keys {
		got, err := snapshot.Get(e.ctx, key)
		if !tikverr.IsErrNotFound(err) {
			e.NoError(err)
		}
		e.Equal(want, string(got.Value), "key %s", key)
	}
}

func commitProtocols(e *env) {
	client := e.txnClient()
	for protocol, keys := range map[string][][]byte{"2pc": e.keysIn(15, 17), "async_commit": e.keysIn(18, 20), "1pc": e.keysIn(21, 21)} {
		e.commitAs(protocol, e.begin(client), protocol, keys...)
		e.requireCommitted(client, protocol, keys...)
	}
}

func optimisticConflict(e *env) {
	client, shared, private := e.txnClient(), e.key(22, "shared"), e.key(23, "private")
	loser := e.begin(client)
	e.NoError(loser.Set(shared, []byte("loser")))
	e.NoError(loser.Set(private, []byte("loser")))
	e.commitAs("2pc", e.begin(client), "winner", shared)
	err := loser.Commit(e.ctx)
	e.True(tikverr.IsErrWriteConflict(err), "got %v", err)
	e.requireCommitted(client, "winner", shared)
	e.requireCommitted(client, "", private)
}

func pessimisticLocks(e *env) {
	client, keys := e.txnClient(), e.keysIn(24, 25)
	lock := func() (*txnkv.KVTxn, error) {
		txn := e.begin(client)
		txn.SetPessimistic(true)
		return txn, txn.LockKeys(e.ctx, kv.NewLockCtx(e.timestamp(client), kv.LockNoWait, time.Now()), keys...)
	}
	holder, err := lock()
	e.NoError(err)
	rival, err := lock()
	e.ErrorIs(err, tikverr.ErrLockAcquireFailAndNoWaitSet)
	e.NoError(rival.Rollback())
	e.commitAs("2pc", holder, "holder", keys...)
	e.requireCommitted(client, "holder", keys...)

	quitter, err := lock()
	e.NoError(err)
	e.NoError(quitter.Set(keys[0], []byte("quitter")))
	e.NoError(quitter.Rollback())
	e.requireCommitted(client, "holder", keys...)
}

func snapshotsAndScans(e *env) {
	client, keys := e.txnClient(), e.keysIn(26, 31)
	start, end := e.key(26, ""), e.key(32, "")
	e.commitAs("2pc", e.begin(client), "old", keys...)
	reader := e.begin(client)
	e.commitAs("2pc", e.begin(client), "new", keys...)
	if e.cluster != nil {
		e.NoError(e.cluster.Split(e.key(28, "b")))
	}

	collect := func(rows interface {
		Valid() bool
		Key() []byte
		Value() []byte
		Next() error
	}, err error) (found [][]byte) {
		for ; err == nil && rows.Valid(); err = rows.Next() {
			e.Equal("old", string(rows.Value()))
			found = append(found, rows.Key())
		}
		e.NoError(err)
		return found
	}
	e.Equal(keys, collect(reader.Iter(start, end)))
	e.Equal(reversed(keys), collect(reader.IterReverse(end, start)))
	values, err := reader.BatchGet(e.ctx, keys)
	e.NoError(err)
	e.Len(values, len(keys))
	e.requireCommitted(client, "new", keys...)
}

// abandonedLocks leaves expired locks behind, as a crashed client would, for a reader to resolve.
func abandonedLocks(e *env) {
	client := e.txnClient()
	abandon := func(async bool, primary, secondary []byte, prewritten ...[]byte) {
		startTS := oracle.GoTimeToTS(time.Now().Add(-time.Minute))
		for _, key := range prewritten {
			region, err := client.GetPDClient().GetRegion(e.ctx, key)
			e.NoError(err)
			address := kvrpcpb.Context{RegionId: region.Meta.Id, RegionEpoch: region.Meta.RegionEpoch, Peer: region.Leader}
			request := wire.Prewrite(address, key, "abandoned", startTS)
			prewrite := request.Prewrite()
			prewrite.PrimaryLock, prewrite.LockTtl, prewrite.UseAsyncCommit = primary, 1, async
			if async && string(key) == string(primary) {
				prewrite.Secondaries = [][]byte{secondary}
			}
			got := e.send(wire.Unary, request)
			e.requireServed(got)
			e.Empty(got.response.(*kvrpcpb.PrewriteResponse).Errors)
		}
	}
	for _, scenario := range []struct {
		name       string
		async      bool
		prewritten int
		want       string
	}{
		{"two-phase", false, 2, ""},
		{"async-complete", true, 2, "abandoned"},
		{"async-incomplete", true, 1, ""},
	} {
		keys := [][]byte{e.key(33, scenario.name), e.key(34, scenario.name)}
		abandon(scenario.async, keys[0], keys[1], keys[:scenario.prewritten]...)
		e.requireCommitted(client, scenario.want, keys...)
	}
}
