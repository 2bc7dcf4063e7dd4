package restart

import (
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// dial returns a client with connections of its own, which thus go to the process that now listens.
func (e *env) dial() *wire.Client {
	client := wire.NewTLS(e.sidecar.Addr, e.cluster.ID, e.tls)
	e.t.Cleanup(client.Close)
	e.dialled = append(e.dialled, client)
	return client
}

func (e *env) storeAddr(storeID uint64) string {
	e.t.Helper()
	addr, err := e.dial().StoreAddr(e.ctx, storeID)
	e.NoError(err)
	return addr
}

func (e *env) put(key []byte) *tikvrpc.Request {
	return wire.RawPut(e.cluster.RequestContext(key, 1), key, "value")
}

func (e *env) get(key []byte) *tikvrpc.Request {
	return wire.RawGet(e.cluster.RequestContext(key, 1), key)
}

// result carries an answer from another goroutine.
type result struct {
	response *tikvrpc.Response
	failure  error
}

func resultOf(response *tikvrpc.Response, failure error) result { return result{response, failure} }

func (e *env) regionError(response *tikvrpc.Response, failure error) *errorpb.Error {
	e.t.Helper()
	e.NoError(failure)
	regionError, err := response.GetRegionError()
	e.NoError(err)
	return regionError
}

// requireServing reads from store 1 by way of the PD port, on new connections.
func (e *env) requireServing() {
	e.t.Helper()
	e.Nil(e.regionError(e.dial().Send(e.ctx, e.storeAddr(1), wire.Batch, e.get(key))))
}

func (e *env) requireUnavailable(err error) {
	e.t.Helper()
	e.Equal(codes.Unavailable, status.Code(err), "%v", err)
}

// stream is a BatchCommands call to store 1, with one request in flight at a time.
type stream struct {
	*wire.Stream
	e      *env
	lastID uint64
}

func (e *env) openStream() *stream {
	e.t.Helper()
	call, err := e.dial().OpenStream(e.ctx, e.storeAddr(1))
	e.NoError(err)
	return &stream{Stream: call, e: e}
}

func (s *stream) ask(request *tikvrpc.Request) *errorpb.Error {
	s.e.t.Helper()
	s.lastID++
	s.Send(s.lastID, request)
	reply, err := s.Recv()
	s.e.NoError(err)
	s.e.Equal(s.lastID, reply.ID)
	return s.e.regionError(reply.Response, reply.Failure)
}

func (s *stream) requireEnded() {
	s.e.t.Helper()
	_, err := s.Recv()
	s.e.requireUnavailable(err)
}

// stuckWrites are one write on each transport, inside a store whose disk hangs.
type stuckWrites struct {
	e       *env
	results chan result
}

func stuckKey(transport wire.Transport) []byte { return cluster.Key(0, string(transport)) }

func (e *env) stickWrites() stuckWrites {
	e.t.Helper()
	addr, results := e.storeAddr(1), make(chan result, len(wire.Transports))
	e.cluster.Store(1).SetFaults(cluster.Faults{WritesHang: true})
	for _, transport := range wire.Transports {
		client := e.dial()
		go func() {
			results <- resultOf(client.Send(e.ctx, addr, transport, e.put(stuckKey(transport))))
		}()
	}
	e.waitUntil("the writes are inside the store", func() bool {
		return e.cluster.CountRequests(cluster.Requests{Command: "RawPut", Outcome: cluster.Pending}) == len(wire.Transports)
	})
	return stuckWrites{e, results}
}

// requireAnsweredOnceHealed also requires that nothing has ended the writes before.
func (w stuckWrites) requireAnsweredOnceHealed() {
	e := w.e
	e.t.Helper()
	time.Sleep(quietTime)
	e.Empty(w.results)
	e.NoError(e.cluster.Store(1).Heal())
	for range wire.Transports {
		got := <-w.results
		e.Nil(e.regionError(got.response, got.failure))
	}
	for _, transport := range wire.Transports {
		e.Equal(1, e.cluster.TimesApplied("RawPut", stuckKey(transport)), transport)
	}
}

// requireInDoubt wants transport failures: a region error would tell the client that nothing happened.
func (w stuckWrites) requireInDoubt() {
	w.e.t.Helper()
	for range wire.Transports {
		got := <-w.results
		w.e.Error(got.failure, "%v", got.response)
	}
	w.e.NoError(w.e.ctx.Err())
}
