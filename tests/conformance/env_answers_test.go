package conformance

import (
	"context"
	"fmt"
	"time"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

// answer is what the sidecar can tell from a reply. Ids are replaced by the stores' numbers.
type answer struct{ kind, detail string }

const failed = "error" // The kind of an error that is only a text.

var (
	done           = answer{kind: "done"}
	notFound       = answer{kind: "not found"}
	locked         = answer{kind: "locked"}
	noLeader       = answer{kind: "NotLeader"}
	regionNotFound = answer{kind: "RegionNotFound"}

	schedulerBusy    = busy("scheduler is busy", 0)
	coprocessorBusy  = busy("Coprocessor task canceled due to exceeding max pending tasks", 0)
	deadlineExceeded = busy("deadline is exceeded", 0)
)

func value(text string) answer { return answer{"value", text} }
func hintTo(store int) answer  { return answer{"NotLeader", fmt.Sprint("store ", store)} }

func busy(reason string, waitMs uint32) answer {
	return answer{"ServerIsBusy", fmt.Sprintf("%s, wait %d ms", reason, waitMs)}
}

func (e *env) describe(response *tikvrpc.Response, err error) answer {
	if err != nil {
		return answer{kind: "gRPC " + status.Code(err).String()}
	}
	if regionError, _ := response.GetRegionError(); regionError != nil {
		return e.describeRegionError(regionError)
	}
	var text string
	var keyError *kvrpcpb.KeyError
	switch r := response.Resp.(type) {
	case *coprocessor.Response:
		text, keyError = r.OtherError, &kvrpcpb.KeyError{Locked: r.Locked}
	case interface{ GetError() string }:
		text = r.GetError()
	case interface{ GetError() *kvrpcpb.KeyError }:
		keyError = r.GetError()
	case *kvrpcpb.PrewriteResponse:
		keyError = append(r.Errors, nil)[0]
	}
	read, isRead := response.Resp.(interface {
		GetValue() []byte
		GetNotFound() bool
	})
	switch {
	case keyError.GetLocked() != nil:
		return locked
	case keyError.Size() > 0:
		return answer{failed, keyError.String()}
	case text != "":
		return answer{failed, text}
	case isRead && read.GetNotFound():
		return notFound
	case isRead:
		return value(string(read.GetValue()))
	}
	return done
}

func (e *env) describeRegionError(r *errorpb.Error) answer {
	switch {
	case r.NotLeader.GetLeader().GetId() != 0:
		return hintTo(e.storeNumber(r.NotLeader.Leader.StoreId))
	case r.NotLeader != nil:
		return noLeader
	case r.RegionNotFound != nil:
		return regionNotFound
	case r.ServerIsBusy != nil:
		return busy(r.ServerIsBusy.Reason, r.ServerIsBusy.EstimatedWaitMs)
	case r.StoreNotMatch != nil:
		return answer{"StoreNotMatch", fmt.Sprint("store ", e.storeNumber(r.StoreNotMatch.ActualStoreId))}
	case r.EpochNotMatch != nil:
		return answer{kind: "EpochNotMatch"}
	case r.KeyNotInRegion != nil:
		return answer{kind: "KeyNotInRegion"}
	case r.MismatchPeerId != nil:
		return answer{kind: "MismatchPeerId"}
	case r.StaleCommand != nil:
		return answer{kind: "StaleCommand"}
	case r.DataIsNotReady != nil:
		return answer{kind: "DataIsNotReady"}
	}
	return answer{"region error", r.String()}
}

func (e *env) askBy(ctx context.Context, transport wire.Transport, store int, request *tikvrpc.Request) answer {
	return e.describe(e.wire.Send(ctx, e.cluster.StoreAddr(store), transport, request))
}

func (e *env) ask(store int, request *tikvrpc.Request) answer {
	return e.askBy(e.ctx, wire.Unary, store, request)
}

// expect sends a request that can be repeated, on each transport.
func (e *env) expect(want answer, store int, request *tikvrpc.Request) {
	e.t.Helper()
	for _, transport := range wire.Transports {
		e.Equal(want, e.askBy(e.ctx, transport, store, request), transport)
	}
}

func (e *env) expectError(words string, store int, request *tikvrpc.Request) {
	e.t.Helper()
	for _, transport := range wire.Transports {
		got := e.askBy(e.ctx, transport, store, request)
		e.Equal(failed, got.kind, "%s: %v", transport, got)
		e.Contains(got.detail, words, transport)
	}
}

func (e *env) awaitAnswer(want answer, store int, request *tikvrpc.Request) {
	e.t.Helper()
	var last answer
	err := wait.Until(e.ctx, fmt.Sprint(want), func() bool {
		if got := e.ask(store, request); e.ctx.Err() == nil {
			last = got
		}
		return last == want
	})
	e.NoError(err, "the last answer was %v", last)
}

// briefWait is how long a request must go unanswered. A slow machine can only make that pass wrongly.
const briefWait = 300 * time.Millisecond

// begin sends a request, and waits briefly for its answer. Nothing else may use the request meanwhile.
func (e *env) begin(ctx context.Context, store int, request *tikvrpc.Request) <-chan answer {
	result, ended := make(chan answer, 1), make(chan struct{})
	go func() {
		result <- e.askBy(ctx, wire.Unary, store, request)
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(briefWait):
	}
	return result
}

// expectToWait returns where the answer will arrive.
func (e *env) expectToWait(store int, request *tikvrpc.Request) <-chan answer {
	e.t.Helper()
	result := e.begin(e.ctx, store, request)
	if len(result) > 0 {
		e.t.Fatalf("the request should have waited, and got %v", <-result)
	}
	return result
}

// fillPool sends a read that waits, until the store refuses one. All its callers have left on return.
func (e *env) fillPool(store int, read *tikvrpc.Request) (refusal answer, sent int) {
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	stream, err := e.wire.OpenStream(ctx, e.cluster.StoreAddr(store))
	e.must(err)
	refusals := make(chan answer, 1)
	go func() {
		for {
			reply, err := stream.Recv()
			if err != nil {
				refusals <- e.describe(nil, err)
				return
			} else if got := e.describe(reply.Response, reply.Failure); got.kind == schedulerBusy.kind {
				refusals <- got
				return
			}
		}
	}()
	for sent = 1; ; sent++ {
		stream.Send(uint64(sent), read)
		select {
		case refusal = <-refusals:
			return refusal, sent
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (e *env) health(store int) string {
	client := grpc_health_v1.NewHealthClient(e.wire.Conn(e.cluster.StoreAddr(store)))
	response, err := client.Check(e.ctx, &grpc_health_v1.HealthCheckRequest{})
	if err != nil {
		return "gRPC " + status.Code(err).String()
	}
	return response.Status.String()
}
