package e2e

import (
	"context"
	"fmt"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"tikv-sidecar/tests/harness/wire"
)

// briefWait is how long a test waits for an answer that must not come. A slow machine can only
// make it pass wrongly.
const briefWait = 500 * time.Millisecond

// storeAddr returns the address that a client on this path is given for a store.
func (e *env) storeAddr(storeID uint64) string {
	e.t.Helper()
	addr, err := e.wire.StoreAddr(e.ctx, storeID)
	e.NoError(err)
	return addr
}

// atIllStore addresses the ill store's replica of the region that holds a key.
func (e *env) atIllStore(key []byte) kvrpcpb.Context { return e.cluster.RequestContext(key, illStore) }

// atLeader addresses the leader of the region that holds a key.
func (e *env) atLeader(key []byte) kvrpcpb.Context {
	return e.cluster.RequestContext(key, e.cluster.RegionOf(key).Leader.StoreId)
}

// answer is the result of one attempt at a request.
type answer struct {
	response    any
	regionError *errorpb.Error
	failure     error // A transport failure.
}

func answerOf(response *tikvrpc.Response, failure error) answer {
	if failure != nil {
		return answer{failure: failure}
	}
	regionError, _ := response.GetRegionError()
	return answer{response: response.Resp, regionError: regionError}
}

func (a answer) served() bool { return a.failure == nil && a.regionError == nil }

func (a answer) String() string {
	return fmt.Sprintf("response {%v}, transport failure: %v", a.response, a.failure)
}

// attempt may be called from any goroutine.
func (e *env) attempt(ctx context.Context, addr string, transport wire.Transport, request *tikvrpc.Request) answer {
	return answerOf(e.wire.Send(ctx, addr, transport, request))
}

// send makes one attempt at the store that the request names. An answer must come: running into
// the test's own timeout does not count as a transport failure.
func (e *env) send(transport wire.Transport, request *tikvrpc.Request) answer {
	e.t.Helper()
	return e.sendAtOnce(transport, request)[0]
}

// sendAtOnce is send for several requests, so that their waits overlap.
func (e *env) sendAtOnce(transport wire.Transport, requests ...*tikvrpc.Request) (answers []answer) {
	e.t.Helper()
	var results []<-chan answer
	for _, request := range requests {
		addr := e.storeAddr(request.Peer.StoreId)
		results = append(results, inBackground(func() answer { return e.attempt(e.ctx, addr, transport, request) }))
	}
	for i, result := range results {
		answers = append(answers, <-result)
		e.NoError(e.ctx.Err(), "%v was never answered", requests[i].Type)
	}
	return answers
}

func (e *env) requireServed(got answer) {
	e.t.Helper()
	e.True(got.served(), "%v", got)
}

// requireBusy wants the simulator's reply with no wait estimate, unchanged.
func (e *env) requireBusy(got answer) {
	e.t.Helper()
	e.Regexp(`^server_is_busy:<reason:"(scheduler is busy|Coprocessor [^"]+)" > $`, got.regionError.String(), "%v", got)
}

// requireHint wants NotLeader with the true leader of the region that holds the key.
func (e *env) requireHint(got answer, key []byte) {
	e.t.Helper()
	region := e.cluster.RegionOf(key)
	e.Equal(region.Meta.Id, got.regionError.GetNotLeader().GetRegionId(), "%v", got)
	e.Equal(region.Leader.String(), got.regionError.NotLeader.Leader.String())
}

// batchStream shows the order of the replies on one BatchCommands call.
type batchStream struct {
	*wire.Stream
	e *env
}

func (e *env) openStream() batchStream { return e.openStreamTo(illStore) }

func (e *env) openStreamTo(storeID uint64) batchStream {
	stream, err := e.wire.OpenStream(e.ctx, e.storeAddr(storeID))
	e.NoError(err)
	return batchStream{stream, e}
}

// expect requires the next replies to be those to the ids, in any order.
func (s batchStream) expect(ids ...uint64) map[uint64]answer {
	s.e.t.Helper()
	answers := map[uint64]answer{}
	for range ids {
		reply, err := s.Recv()
		s.e.NoError(err)
		got := answerOf(reply.Response, reply.Failure)
		s.e.Contains(ids, reply.ID, "%v", got)
		s.e.NotContains(answers, reply.ID, "it was answered twice")
		answers[reply.ID] = got
	}
	return answers
}

// expectNothingMore sends a request that even a hung store answers, whose reply must come next.
func (s batchStream) expectNothingMore() {
	s.e.t.Helper()
	const id = 1 << 40
	s.e.pause(briefWait)
	s.Send(id, tikvrpc.NewRequest(tikvrpc.CmdGetHealthFeedback, &kvrpcpb.GetHealthFeedbackRequest{}))
	s.expect(id)
}

// checkHealth asks as client-go does: on a new connection, with a timeout of a second.
func (e *env) checkHealth(addr string) (serving bool) {
	ctx, cancel := context.WithTimeout(e.ctx, time.Second)
	defer cancel()
	client := wire.NewTLS(addr, e.clusterID, e.clientTLS())
	defer client.Close()
	health, _ := grpc_health_v1.NewHealthClient(client.Conn(addr)).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return health.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}
