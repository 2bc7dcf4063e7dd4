package storage

import (
	"errors"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/tikvrpc"
)

// lockWait is the mock's own imitation of a wait, taken here so that it stops nobody else.
const lockWait = 5 * time.Millisecond

func (d *txnData) pessimisticLock(r *kvrpcpb.PessimisticLockRequest) *kvrpcpb.PessimisticLockResponse {
	atOnce := *r
	atOnce.WaitTimeout = kv.LockNoWait
	response := d.lockAtOnce(&atOnce)
	if r.WaitTimeout != kv.LockNoWait && len(response.Errors) > 0 && response.Errors[0].Locked != nil {
		time.Sleep(lockWait)
	}
	return response
}

func (d *txnData) lockAtOnce(r *kvrpcpb.PessimisticLockRequest) *kvrpcpb.PessimisticLockResponse {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.noteRead(r.ForUpdateTs)
	// TiKV refuses a late copy of the request. The mock would put it in the place of the
	// transaction's prewrite, and the commit would then delete the key.
	for _, mutation := range r.Mutations {
		if lock, _ := d.stateOf(mutation.Key, r.StartVersion); lock != nil && lock.LockType != kvrpcpb.Op_PessimisticLock {
			return &kvrpcpb.PessimisticLockResponse{Errors: []*kvrpcpb.KeyError{abort(errors.New("LockTypeNotMatch"))}}
		}
	}
	return call[kvrpcpb.PessimisticLockResponse](d.engine, tikvrpc.CmdPessimisticLock, r)
}
