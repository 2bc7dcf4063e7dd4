package storage

import (
	"math"
	"sync"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
)

type txnData struct {
	engine *engine

	// mu orders reads against prewrites that choose their own commit timestamp.
	mu         sync.Mutex
	maxReadTS  uint64
	asyncLocks map[lockID]asyncLock
	journal    journal
}

func (d *txnData) execute(request any, region span) (response any) {
	if r, ok := request.(*kvrpcpb.PessimisticLockRequest); ok {
		return d.pessimisticLock(r)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	defer func() { d.record(request, response) }()
	switch r := request.(type) {
	case *kvrpcpb.GetRequest:
		d.noteRead(r.Version)
		if locked := d.blockLatestRead(r.Context, r.Version, r.Key); locked != nil {
			return &kvrpcpb.GetResponse{Error: locked}
		}
		response := call[kvrpcpb.GetResponse](d.engine, tikvrpc.CmdGet, r)
		response.NotFound = response.Error == nil && len(response.Value) == 0
		return response
	case *kvrpcpb.BatchGetRequest:
		d.noteRead(r.Version)
		if locked := d.blockLatestRead(r.Context, r.Version, r.Keys...); locked != nil {
			return &kvrpcpb.BatchGetResponse{Error: locked}
		}
		return call[kvrpcpb.BatchGetResponse](d.engine, tikvrpc.CmdBatchGet, r)
	case *kvrpcpb.ScanRequest:
		return d.scan(r, region)
	case *coprocessor.Request:
		return d.coprocess(r, region)
	case *kvrpcpb.ScanLockRequest:
		start, end := region.clip(r.StartKey, r.EndKey)
		locks, err := d.engine.MvccStore.ScanLock(start, end, r.MaxVersion)
		return &kvrpcpb.ScanLockResponse{Locks: locks, Error: abort(err)}
	case *kvrpcpb.MvccGetByKeyRequest:
		return call[kvrpcpb.MvccGetByKeyResponse](d.engine, tikvrpc.CmdMvccGetByKey, r)
	case *kvrpcpb.PrewriteRequest:
		return d.prewrite(r)
	case *kvrpcpb.CommitRequest:
		defer d.forgetReleasedLocks(r.StartVersion, r.Keys)
		return call[kvrpcpb.CommitResponse](d.engine, tikvrpc.CmdCommit, r)
	case *kvrpcpb.BatchRollbackRequest:
		defer d.forgetReleasedLocks(r.StartVersion, r.Keys)
		return call[kvrpcpb.BatchRollbackResponse](d.engine, tikvrpc.CmdBatchRollback, r)
	case *kvrpcpb.CleanupRequest:
		return call[kvrpcpb.CleanupResponse](d.engine, tikvrpc.CmdCleanup, r)
	case *kvrpcpb.PessimisticRollbackRequest:
		return call[kvrpcpb.PessimisticRollbackResponse](d.engine, tikvrpc.CmdPessimisticRollback, r)
	case *kvrpcpb.TxnHeartBeatRequest:
		return call[kvrpcpb.TxnHeartBeatResponse](d.engine, tikvrpc.CmdTxnHeartBeat, r)
	case *kvrpcpb.CheckTxnStatusRequest:
		return d.checkTxnStatus(r)
	case *kvrpcpb.CheckSecondaryLocksRequest:
		return d.checkSecondaryLocks(r)
	case *kvrpcpb.ResolveLockRequest:
		return &kvrpcpb.ResolveLockResponse{Error: abort(d.resolveLocks(r, region))}
	case *kvrpcpb.DeleteRangeRequest:
		r.StartKey, r.EndKey = region.clip(r.StartKey, r.EndKey)
		return call[kvrpcpb.DeleteRangeResponse](d.engine, tikvrpc.CmdDeleteRange, r)
	}
	return nil
}

func (d *txnData) noteRead(ts uint64) {
	if ts != math.MaxUint64 {
		d.maxReadTS = max(d.maxReadTS, ts)
	}
}

func (d *txnData) scan(r *kvrpcpb.ScanRequest, region span) *kvrpcpb.ScanResponse {
	d.noteRead(r.Version)
	region.clipScan(&r.StartKey, &r.EndKey, r.Reverse)
	response := call[kvrpcpb.ScanResponse](d.engine, tikvrpc.CmdScan, r)
	dropValuesIf(r.KeyOnly, response.Pairs)
	return response
}

// coprocess runs no plan: its data is a kvrpcpb.ScanResponse with every pair in the ranges.
func (d *txnData) coprocess(r *coprocessor.Request, region span) *coprocessor.Response {
	var rows kvrpcpb.ScanResponse
	for _, keys := range r.Ranges {
		scan := &kvrpcpb.ScanRequest{
			Context: r.Context, StartKey: keys.Start, EndKey: keys.End, Version: r.StartTs, Limit: math.MaxInt32,
		}
		for _, pair := range d.scan(scan, region).Pairs {
			if pair.Error != nil {
				return &coprocessor.Response{Locked: pair.Error.Locked, OtherError: pair.Error.Abort}
			}
			rows.Pairs = append(rows.Pairs, pair)
		}
	}
	data, _ := rows.Marshal()
	return &coprocessor.Response{Data: data}
}

func (d *txnData) resolveLocks(r *kvrpcpb.ResolveLockRequest, region span) error {
	commitTSByStart := map[uint64]uint64{}
	for _, txn := range r.TxnInfos {
		commitTSByStart[txn.Txn] = txn.Status
	}
	if r.StartVersion != 0 {
		commitTSByStart[r.StartVersion] = r.CommitVersion
	}
	if len(r.Keys) == 0 {
		return d.engine.MvccStore.BatchResolveLock(region.start, region.end, commitTSByStart)
	}
	defer d.forgetReleasedLocks(r.StartVersion, r.Keys)
	for _, key := range r.Keys {
		if err := d.engine.MvccStore.BatchResolveLock(key, successor(key), commitTSByStart); err != nil {
			return err
		}
	}
	return nil
}

func abort(err error) *kvrpcpb.KeyError {
	if err == nil {
		return nil
	}
	return &kvrpcpb.KeyError{Abort: err.Error()}
}
