package operator

import (
	"context"
	"math"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// illKey lies in a region that the ill store leads at first.
var illKey = cluster.Key(0, "key")

// snapshotTS sees every commit. Only the maximum itself keeps a read from a follower.
const snapshotTS = math.MaxInt64

func (e *env) atIllStore(key []byte) kvrpcpb.Context { return e.cluster.RequestContext(key, illStore) }

func (e *env) rawRead(key []byte) *tikvrpc.Request { return wire.RawGet(e.atIllStore(key), key) }

func (e *env) listenerOf(storeID uint64) string {
	addr, err := e.wire.StoreAddr(e.ctx, storeID)
	e.NoError(err)
	return addr
}

func (e *env) regionErrorOf(response *tikvrpc.Response, failure error) *errorpb.Error {
	e.t.Helper()
	e.NoError(failure)
	regionError, err := response.GetRegionError()
	e.NoError(err)
	return regionError
}

// send makes one attempt through the sidecar, at the store that the request names. It returns nil
// if the request was served.
func (e *env) send(request *tikvrpc.Request) *errorpb.Error {
	e.t.Helper()
	return e.regionErrorOf(e.wire.Send(e.ctx, e.listenerOf(request.Peer.StoreId), wire.Batch, request))
}

// openStream returns a function that makes attempts on one BatchCommands call to the ill store.
func (e *env) openStream() (send func(*tikvrpc.Request) *errorpb.Error) {
	stream, err := e.wire.OpenStream(e.ctx, e.listenerOf(illStore))
	e.NoError(err)
	var id uint64
	return func(request *tikvrpc.Request) *errorpb.Error {
		e.t.Helper()
		id++
		stream.Send(id, request)
		reply, err := stream.Recv()
		e.NoError(err, "the stream has ended")
		e.Equal(id, reply.ID)
		return e.regionErrorOf(reply.Response, reply.Failure)
	}
}

// evictHalfDead makes a store reject every read and lose its leaders, and returns a key in each
// region that it led. The sidecar has yet to notice.
func (e *env) evictHalfDead(storeID uint64) [][]byte {
	keys := e.cluster.KeysLedBy(storeID)
	e.cluster.Store(storeID).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	e.cluster.Store(storeID).MoveLeaders()
	return keys
}

// evictKilled is evictHalfDead for a store that refuses connections.
func (e *env) evictKilled(storeID uint64) [][]byte {
	keys := e.cluster.KeysLedBy(storeID)
	e.cluster.Store(storeID).Stop()
	e.cluster.Store(storeID).MoveLeaders()
	return keys
}

// readUntilState keeps asking a store for a key, whatever it answers, until the sidecar's verdict.
func (e *env) readUntilState(storeID uint64, key []byte, state string) {
	e.t.Helper()
	e.eventually("the store is "+state, func() bool {
		// A request that is held need not be waited for.
		ctx, cancel := context.WithCancel(e.ctx)
		defer cancel()
		defer time.AfterFunc(500*time.Millisecond, cancel).Stop()
		e.wire.Send(ctx, e.listenerOf(storeID), wire.Unary, wire.RawGet(e.cluster.RequestContext(key, storeID), key))
		return e.stores()[storeID].State == state
	})
}

// awaitHint repeats a read at the ill store until it is sent to the region's leader.
func (e *env) awaitHint(send func(*tikvrpc.Request) *errorpb.Error, key []byte) {
	e.t.Helper()
	e.eventually("the read is sent to the leader", func() bool {
		return send(e.rawRead(key)).GetNotLeader().GetLeader().GetId() == e.cluster.RegionOf(key).Leader.Id
	})
}

func (e *env) requireBusy(got *errorpb.Error) {
	e.t.Helper()
	e.NotNil(got.GetServerIsBusy(), "the reply: %v", got)
}
