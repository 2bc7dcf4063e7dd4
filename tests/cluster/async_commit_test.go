package cluster_test

import (
	"math"
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// JuiceFS reads at the maximum timestamp right after a commit, and must not miss it.
func TestLatestReadPassesOnlyATwoPhasePrimaryLock(t *testing.T) {
	f := start(t, cluster.Config{})
	for name, async := range map[string]bool{"two-phase": false, "async": true} {
		primary := cluster.Key(0, name)
		address := f.RequestContext(primary, 1)
		f.Nil(f.send(tikvrpc.NewRequest(tikvrpc.CmdPrewrite, &kvrpcpb.PrewriteRequest{
			Mutations:   []*kvrpcpb.Mutation{{Key: primary, Value: primary}},
			PrimaryLock: primary, StartVersion: 10, UseAsyncCommit: async,
		}, address)))
		get := &kvrpcpb.GetRequest{Key: primary, Version: math.MaxUint64}
		response, err := f.try(f.ctx, tikvrpc.NewRequest(tikvrpc.CmdGet, get, address))
		f.NoError(err)
		f.Equal(async, response.Resp.(*kvrpcpb.GetResponse).GetError().GetLocked() != nil, name)
	}
}

// Otherwise the client commits the primary key later than the others, and a snapshot can see half
// of the transaction.
func TestAsyncCommitTimestampIsAcceptedByALockThatAnotherHasPushed(t *testing.T) {
	const startTS, callerTS, currentTS = 10, 20, 30
	f := start(t, cluster.Config{})
	address := f.RequestContext(key, 1)
	f.Nil(f.send(tikvrpc.NewRequest(tikvrpc.CmdPessimisticLock, &kvrpcpb.PessimisticLockRequest{
		Mutations:   []*kvrpcpb.Mutation{{Op: kvrpcpb.Op_PessimisticLock, Key: key}},
		PrimaryLock: key, StartVersion: startTS, ForUpdateTs: startTS, MinCommitTs: startTS + 1, LockTtl: 60_000,
	}, address)))
	f.Nil(f.send(tikvrpc.NewRequest(tikvrpc.CmdCheckTxnStatus, &kvrpcpb.CheckTxnStatusRequest{
		PrimaryKey: key, LockTs: startTS, CallerStartTs: callerTS, CurrentTs: currentTS,
	}, address)))

	prewrite := wire.Prewrite(address, key, "value", startTS)
	prewrite.Prewrite().UseAsyncCommit, prewrite.Prewrite().ForUpdateTs = true, startTS
	prewrite.Prewrite().PessimisticActions = []kvrpcpb.PrewriteRequest_PessimisticAction{kvrpcpb.PrewriteRequest_DO_PESSIMISTIC_CHECK}
	prewritten, err := f.try(f.ctx, prewrite)
	f.NoError(err)
	commit := wire.Commit(address, key, startTS)
	commit.Commit().CommitVersion = prewritten.Resp.(*kvrpcpb.PrewriteResponse).MinCommitTs
	committed, err := f.try(f.ctx, commit)
	f.NoError(err)
	f.Nil(committed.Resp.(*kvrpcpb.CommitResponse).Error)
}

// The other transaction starts at the very timestamp that TiKV's rule would commit at.
func TestRollbackOfAnotherTransactionErasesNoCommit(t *testing.T) {
	const startTS, otherStartTS = 10, 11
	f := start(t, cluster.Config{})
	address := f.RequestContext(key, 1)
	prewrite := wire.Prewrite(address, key, "value", startTS)
	prewrite.Prewrite().TryOnePc = true
	f.Nil(f.send(prewrite))
	f.Nil(f.send(tikvrpc.NewRequest(tikvrpc.CmdBatchRollback, &kvrpcpb.BatchRollbackRequest{
		Keys: [][]byte{key}, StartVersion: otherStartTS,
	}, address)))
	read, err := f.try(f.ctx, wire.Get(address, key, math.MaxUint64))
	f.NoError(err)
	f.Equal("value", string(read.Resp.(*kvrpcpb.GetResponse).Value))
}

// A slow store runs a request after its caller has retried it and gone on.
func TestLatePessimisticLockDoesNotReplaceAPrewrite(t *testing.T) {
	const startTS = 10
	f := start(t, cluster.Config{})
	address := f.RequestContext(key, 1)
	f.Nil(f.send(wire.Prewrite(address, key, "value", startTS)))
	f.Nil(f.send(tikvrpc.NewRequest(tikvrpc.CmdPessimisticLock, &kvrpcpb.PessimisticLockRequest{
		Mutations:   []*kvrpcpb.Mutation{{Op: kvrpcpb.Op_PessimisticLock, Key: key}},
		PrimaryLock: key, StartVersion: startTS, ForUpdateTs: startTS,
	}, address)))
	f.Nil(f.send(wire.Commit(address, key, startTS)))
	read, err := f.try(f.ctx, wire.Get(address, key, math.MaxUint64))
	f.NoError(err)
	f.Equal("value", string(read.Resp.(*kvrpcpb.GetResponse).Value))
}
