package cluster

import (
	"slices"
	"sync"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// memoryLocks are those of the async and one-phase prewrites that a store has yet to apply. They stay
// on that store when the leader moves.
type memoryLocks struct {
	held sync.Map // From a *kvrpcpb.PrewriteRequest to its least commit timestamp.
}

// hold does nothing for any other write.
func (m *memoryLocks) hold(write any, minCommitTS uint64) (release func()) {
	if prewrite, _ := write.(*kvrpcpb.PrewriteRequest); prewrite.GetUseAsyncCommit() || prewrite.GetTryOnePc() {
		m.held.Store(prewrite, minCommitTS)
	}
	return func() { m.held.Delete(write) }
}

// blocking returns a lock that a read must not pass, or nil.
func (m *memoryLocks) blocking(read regionRequest, isRead func(key []byte) bool) *kvrpcpb.LockInfo {
	address := read.GetContext()
	for write, ts := range m.held.Range {
		prewrite, minCommitTS := write.(*kvrpcpb.PrewriteRequest), ts.(uint64)
		if readTimestamp(read) < minCommitTS || address.GetIsolationLevel() == kvrpcpb.IsolationLevel_RC ||
			slices.Contains(address.GetResolvedLocks(), prewrite.StartVersion) {
			continue
		}
		for _, mutation := range prewrite.Mutations {
			if isRead(mutation.Key) {
				return &kvrpcpb.LockInfo{
					Key: mutation.Key, LockType: mutation.Op, PrimaryLock: prewrite.PrimaryLock, LockVersion: prewrite.StartVersion,
					LockTtl: prewrite.LockTtl, UseAsyncCommit: prewrite.UseAsyncCommit, MinCommitTs: minCommitTS,
				}
			}
		}
	}
	return nil
}
