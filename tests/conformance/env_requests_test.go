package conformance

import (
	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/harness/wire"
)

// The sidecar's probe.
const (
	unusedRegion = 1 << 62
	probeKey     = "r\x00\x00\x00tikv\xFFsidecar\x00\xFE"
	probeFamily  = "probe"
)

// tableScan is a tipb.DAGRequest that reads one integer column of table 1.
const tableScan = "\x12\x0f\x08\x00\x12\x0b\x08\x01\x12\x07\x08\x01\x10\x08\xa8\x01\x01\x28\x00"

// nowhere addresses a region that does not exist.
func (e *env) nowhere(store int) kvrpcpb.Context {
	address := e.at(store, e.rawKey)
	address.RegionId, address.RegionEpoch = unusedRegion, &metapb.RegionEpoch{}
	address.Peer = &metapb.Peer{StoreId: e.cluster.StoreID(store)}
	return address
}

// probe is refused for its column family once it has a snapshot, which only a leader gives.
func (e *env) probe(address kvrpcpb.Context) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdRawGet, &kvrpcpb.RawGetRequest{Key: []byte(probeKey), Cf: probeFamily}, address)
}

func (e *env) poolProbe(store int) *tikvrpc.Request { return e.probe(e.nowhere(store)) }

func (e *env) coprocessorProbe(store int) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdCop, &coprocessor.Request{Tp: wire.Checksum, StartTs: 1}, e.nowhere(store))
}

// coprocessorProbeOfRegion succeeds at the leader, having read nothing.
func (e *env) coprocessorProbeOfRegion(store int) *tikvrpc.Request {
	request := e.coprocessorProbe(store)
	request.Context = e.at(store, e.txnKey)
	return request
}

// plan has no ranges, so it must never be sent as a replica read: that can abort the follower.
func (e *env) plan(store int) *tikvrpc.Request {
	request := &coprocessor.Request{Tp: wire.DAG, Data: []byte(tableScan), StartTs: e.now()}
	return tikvrpc.NewRequest(tikvrpc.CmdCop, request, e.at(store, e.txnKey))
}

func (e *env) get(store int) *tikvrpc.Request {
	return wire.Get(e.at(store, e.txnKey), e.txnKey, e.now())
}

func (e *env) replicaGet(store int) *tikvrpc.Request {
	request := e.get(store)
	request.ReplicaRead = true
	return request
}

func (e *env) rawGet(store int) *tikvrpc.Request { return wire.RawGet(e.at(store, e.rawKey), e.rawKey) }

func (e *env) rawPut(store int, value string) *tikvrpc.Request {
	return wire.RawPut(e.at(store, e.rawKey), e.rawKey, value)
}

func (e *env) prewrite(store int, value string) *tikvrpc.Request {
	return wire.Prewrite(e.at(store, e.txnKey), e.txnKey, value, e.now())
}

// commit runs a whole transaction on txnKey.
func (e *env) commit(store int, value string) {
	e.t.Helper()
	prewrite := e.prewrite(store, value)
	e.Equal(done, e.ask(store, prewrite))
	commit := wire.Commit(e.at(store, e.txnKey), e.txnKey, prewrite.Prewrite().StartVersion)
	// One that PD has not given out could be the next transaction's start.
	commit.Commit().CommitVersion = e.now()
	e.Equal(done, e.ask(store, commit))
}

func withPriority(priority kvrpcpb.CommandPri, request *tikvrpc.Request) *tikvrpc.Request {
	request.Priority = priority
	return request
}

func withGroupPriority(priority uint64, request *tikvrpc.Request) *tikvrpc.Request {
	request.ResourceControlContext = &kvrpcpb.ResourceControlContext{OverridePriority: priority}
	return request
}

func withAPIVersion(version kvrpcpb.APIVersion, request *tikvrpc.Request) *tikvrpc.Request {
	request.ApiVersion = version
	return request
}

func withDeadline(milliseconds uint64, request *tikvrpc.Request) *tikvrpc.Request {
	request.MaxExecutionDurationMs = milliseconds
	return request
}
