package storage

import (
	"math"
	"slices"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
)

// The mock knows only two-phase commit, and a client would quietly fall back to it. This file adds
// one-phase and async commit, where the prewrite itself decides the transaction.

type lockID struct {
	key     string
	startTS uint64
}

// asyncLock is what an async-commit lock holds beyond the mock's lock.
type asyncLock struct {
	minCommitTS uint64
	ttl         uint64
	secondaries [][]byte
}

func (d *txnData) prewrite(r *kvrpcpb.PrewriteRequest) *kvrpcpb.PrewriteResponse {
	var keys [][]byte
	for _, mutation := range r.Mutations {
		if mutation.Op != kvrpcpb.Op_CheckNotExists {
			keys = append(keys, mutation.Key)
		}
	}
	response := call[kvrpcpb.PrewriteResponse](d.engine, tikvrpc.CmdPrewrite, r)
	if len(response.Errors) > 0 && len(keys) > 0 {
		// The repeat of a prewrite whose transaction has committed is no conflict.
		if _, commitTS := d.stateOf(keys[0], r.StartVersion); commitTS != 0 {
			return decidedAt(r, commitTS)
		}
	}
	if response.RegionError != nil || len(response.Errors) > 0 || !(r.TryOnePc || r.UseAsyncCommit) {
		return response
	}
	if len(keys) > 0 {
		if earlier, repeated := d.asyncLocks[lockID{string(keys[0]), r.StartVersion}]; repeated {
			return &kvrpcpb.PrewriteResponse{MinCommitTs: earlier.minCommitTS}
		}
	}
	commitTS := max(d.maxReadTS+1, r.StartVersion+1, r.ForUpdateTs+1, r.MinCommitTs)
	if r.MaxCommitTs != 0 && commitTS > r.MaxCommitTs {
		return response // No timestamp tells the client to fall back to two phases.
	}
	if r.TryOnePc {
		if err := d.engine.MvccStore.Commit(keys, r.StartVersion, commitTS); err != nil {
			return &kvrpcpb.PrewriteResponse{Errors: []*kvrpcpb.KeyError{abort(err)}}
		}
		return decidedAt(r, commitTS)
	}
	for _, key := range keys {
		d.asyncLocks[lockID{string(key), r.StartVersion}] = asyncLock{commitTS, r.LockTtl, r.Secondaries}
	}
	return decidedAt(r, commitTS)
}

func decidedAt(r *kvrpcpb.PrewriteRequest, commitTS uint64) *kvrpcpb.PrewriteResponse {
	switch {
	case r.TryOnePc:
		return &kvrpcpb.PrewriteResponse{OnePcCommitTs: commitTS}
	case r.UseAsyncCommit:
		return &kvrpcpb.PrewriteResponse{MinCommitTs: commitTS}
	}
	return &kvrpcpb.PrewriteResponse{}
}

// blockLatestRead returns the async-commit lock, if any, that stops a read at the maximum timestamp.
// The mock lets such a read pass a primary lock, but this one's client may have been told "done".
func (d *txnData) blockLatestRead(read *kvrpcpb.Context, version uint64, keys ...[]byte) *kvrpcpb.KeyError {
	if version != math.MaxUint64 {
		return nil
	}
	for id := range d.asyncLocks {
		isRead := slices.ContainsFunc(keys, func(key []byte) bool { return string(key) == id.key })
		if !isRead || slices.Contains(read.GetResolvedLocks(), id.startTS) {
			continue
		}
		if lock, _ := d.stateOf([]byte(id.key), id.startTS); lock != nil {
			return &kvrpcpb.KeyError{Locked: lock}
		}
	}
	return nil
}

// checkTxnStatus never rolls back an async-commit primary, whose fate its secondaries decide.
func (d *txnData) checkTxnStatus(r *kvrpcpb.CheckTxnStatusRequest) *kvrpcpb.CheckTxnStatusResponse {
	// The lock's earliest commit may be pushed to either, and a later prewrite must respect that.
	d.noteRead(r.CallerStartTs)
	d.noteRead(r.CurrentTs)
	if _, async := d.asyncLocks[lockID{string(r.PrimaryKey), r.LockTs}]; async && !r.ForceSyncCommit {
		if lock, _ := d.stateOf(r.PrimaryKey, r.LockTs); lock != nil {
			return &kvrpcpb.CheckTxnStatusResponse{LockTtl: lock.LockTtl, LockInfo: lock}
		}
	}
	return call[kvrpcpb.CheckTxnStatusResponse](d.engine, tikvrpc.CmdCheckTxnStatus, r)
}

// checkSecondaryLocks lists the locks if all are prewritten. Otherwise the transaction has
// committed, or is rolled back here so that a late prewrite cannot commit it.
func (d *txnData) checkSecondaryLocks(r *kvrpcpb.CheckSecondaryLocksRequest) *kvrpcpb.CheckSecondaryLocksResponse {
	response := &kvrpcpb.CheckSecondaryLocksResponse{}
	for _, key := range r.Keys {
		lock, commitTS := d.stateOf(key, r.StartVersion)
		if commitTS != 0 {
			return &kvrpcpb.CheckSecondaryLocksResponse{CommitTs: commitTS}
		}
		if lock == nil || lock.LockType == kvrpcpb.Op_PessimisticLock {
			err := d.engine.MvccStore.Rollback([][]byte{key}, r.StartVersion)
			return &kvrpcpb.CheckSecondaryLocksResponse{Error: abort(err)}
		}
		response.Locks = append(response.Locks, lock)
	}
	return response
}

// stateOf returns a transaction's lock on a key, or else its commit timestamp, or neither.
func (d *txnData) stateOf(key []byte, startTS uint64) (*kvrpcpb.LockInfo, uint64) {
	request := &kvrpcpb.MvccGetByKeyRequest{Key: key}
	history := call[kvrpcpb.MvccGetByKeyResponse](d.engine, tikvrpc.CmdMvccGetByKey, request).Info
	if lock := history.GetLock(); lock != nil && lock.StartTs == startTS {
		extra, async := d.asyncLocks[lockID{string(key), startTS}]
		return &kvrpcpb.LockInfo{
			Key: key, PrimaryLock: lock.Primary, LockVersion: startTS, LockType: lock.Type,
			UseAsyncCommit: async, MinCommitTs: extra.minCommitTS, LockTtl: extra.ttl, Secondaries: extra.secondaries,
		}, 0
	}
	for _, write := range history.GetWrites() {
		if write.StartTs == startTS && write.Type != kvrpcpb.Op_Rollback {
			return nil, write.CommitTs
		}
	}
	return nil, 0
}

func (d *txnData) forgetReleasedLocks(startTS uint64, keys [][]byte) {
	for _, key := range keys {
		id := lockID{string(key), startTS}
		if _, async := d.asyncLocks[id]; async {
			if lock, _ := d.stateOf(key, startTS); lock == nil {
				delete(d.asyncLocks, id)
			}
		}
	}
}
