package storage

import (
	"bytes"
	"cmp"

	"github.com/google/btree"
	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// Row is one step of one transaction on one key, as a change feed tells it. It is never changed.
type Row = cdcpb.Event_Row

// journal follows the transactional writes for change feeds, since the mock can neither announce
// a write nor list old versions. It is guarded by txnData.mu.
type journal struct {
	history *btree.BTreeG[*Row] // A PREWRITE for each lock, and a COMMITTED for each version.
	locks   map[string]*Row
	observe func(*Row)
}

func newJournal() journal {
	less := func(a, b *Row) bool {
		return cmp.Or(bytes.Compare(a.Key, b.Key), cmp.Compare(a.StartTs, b.StartTs)) < 0
	}
	return journal{history: btree.NewG(32, less), locks: map[string]*Row{}, observe: func(*Row) {}}
}

// Observe names the function that is told each new row, in order and with all writes held up.
func (s *Storage) Observe(observe func(*Row)) {
	s.txn.mu.Lock()
	defer s.txn.mu.Unlock()
	s.txn.journal.observe = observe
}

// ChangesSince returns the locks between two region boundaries, and the commits after a timestamp.
// It calls atSnapshot between the last write that it covers and the first that it does not.
func (s *Storage) ChangesSince(ts uint64, start, end []byte, atSnapshot func()) (rows []*Row) {
	start, end = decodeKey(start), decodeKey(end)
	s.txn.mu.Lock()
	defer s.txn.mu.Unlock()
	s.txn.journal.history.AscendGreaterOrEqual(&Row{Key: start}, func(row *Row) bool {
		if len(end) > 0 && bytes.Compare(row.Key, end) >= 0 {
			return false
		}
		if row.Type == cdcpb.Event_PREWRITE || row.CommitTs > ts {
			rows = append(rows, row)
		}
		return true
	})
	atSnapshot()
	return rows
}

// Fence makes every later prewrite commit after a timestamp, and returns the locks that are exempt.
func (s *Storage) Fence(ts uint64) (locks []*Row) {
	s.txn.mu.Lock()
	defer s.txn.mu.Unlock()
	s.txn.noteRead(ts)
	for _, lock := range s.txn.journal.locks {
		locks = append(locks, lock)
	}
	return locks
}

// record brings the journal up to date with a command that has just run.
func (d *txnData) record(request, response any) {
	switch r := request.(type) {
	case *kvrpcpb.PrewriteRequest:
		if result := response.(*kvrpcpb.PrewriteResponse); result.RegionError == nil && len(result.Errors) == 0 {
			for _, mutation := range r.Mutations {
				d.journal.prewrite(mutation, r.StartVersion, result.OnePcCommitTs)
			}
		}
	case *kvrpcpb.CommitRequest:
		if response.(*kvrpcpb.CommitResponse).Error == nil {
			d.journal.release(r.StartVersion, r.CommitVersion, r.Keys...)
		}
	case *kvrpcpb.BatchRollbackRequest:
		if response.(*kvrpcpb.BatchRollbackResponse).Error == nil {
			d.journal.release(r.StartVersion, 0, r.Keys...)
		}
	case *kvrpcpb.CleanupRequest, *kvrpcpb.CheckTxnStatusRequest, *kvrpcpb.CheckSecondaryLocksRequest, *kvrpcpb.ResolveLockRequest:
		d.recordResolvedLocks(request)
	}
}

// recordResolvedLocks asks the mock about the locks of each transaction that a request names,
// because these commands do not say which they have released.
func (d *txnData) recordResolvedLocks(request any) {
	named := map[uint64]bool{}
	if r, ok := request.(interface{ GetStartVersion() uint64 }); ok {
		named[r.GetStartVersion()] = true
	}
	switch r := request.(type) {
	case *kvrpcpb.CheckTxnStatusRequest:
		named[r.LockTs] = true
	case *kvrpcpb.ResolveLockRequest:
		for _, txn := range r.TxnInfos {
			named[txn.Txn] = true
		}
	}
	for _, lock := range d.journal.locks {
		if !named[lock.StartTs] {
			continue
		}
		if held, commitTS := d.stateOf(lock.Key, lock.StartTs); held == nil {
			d.journal.release(lock.StartTs, commitTS, lock.Key)
		}
	}
}

// prewrite records a lock, or with a commit timestamp a one-phase commit.
func (j *journal) prewrite(mutation *kvrpcpb.Mutation, startTS, commitTS uint64) {
	row := &Row{Type: cdcpb.Event_PREWRITE, Key: mutation.Key, Value: mutation.Value, StartTs: startTS, CommitTs: commitTS}
	switch mutation.Op {
	case kvrpcpb.Op_Put, kvrpcpb.Op_Insert:
		row.OpType = cdcpb.Event_Row_PUT
	case kvrpcpb.Op_Del:
		row.OpType = cdcpb.Event_Row_DELETE
	default:
		return
	}
	if j.history.Has(row) {
		return // The request was a repeat.
	}
	if commitTS != 0 {
		row.Type = cdcpb.Event_COMMITTED
	} else {
		j.locks[string(row.Key)] = row
	}
	j.history.ReplaceOrInsert(row)
	j.observe(row)
}

// release records a commit, or without a commit timestamp a rollback.
func (j *journal) release(startTS, commitTS uint64, keys ...[]byte) {
	for _, key := range keys {
		lock := j.locks[string(key)]
		if lock == nil || lock.StartTs != startTS {
			continue
		}
		delete(j.locks, string(key))
		if commitTS == 0 {
			j.history.Delete(lock)
			j.observe(&Row{Type: cdcpb.Event_ROLLBACK, Key: key, StartTs: startTS})
			continue
		}
		version := *lock
		version.Type, version.CommitTs = cdcpb.Event_COMMITTED, commitTS
		j.history.ReplaceOrInsert(&version)
		j.observe(&Row{Type: cdcpb.Event_COMMIT, OpType: lock.OpType, Key: key, StartTs: startTS, CommitTs: commitTS})
	}
}
