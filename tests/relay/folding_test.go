package relay

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/stub"
)

// A foldRig's store answers a raw get with its key, except that it never answers "silent", and that
// the value of "large" is. Its client has another call open, so each read is concurrent.
type foldRig struct {
	*rig
	t                           *testing.T
	ctx                         context.Context
	conn                        *grpc.ClientConn
	calls, batched, mostInBatch atomic.Int64
	streams                     atomic.Int64
}

func valueOf(key []byte) []byte {
	if string(key) == "large" {
		return noise(1, 100_000)
	}
	return key
}

func newFoldRig(t *testing.T) *foldRig {
	r := &foldRig{rig: newRig(t, storeListener).trusted(t), t: t, ctx: testContext(t)}
	r.handle(rawGetMethod, func(stream grpc.ServerStream) error {
		var request kvrpcpb.RawGetRequest
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		r.calls.Add(1)
		return stream.SendMsg(&kvrpcpb.RawGetResponse{Value: valueOf(request.Key)})
	})
	r.handleBatches(func(stream grpc.ServerStream, id uint64, key []byte) error {
		if string(key) == "silent" {
			return nil
		}
		return stream.SendMsg(batchedValue(id, valueOf(key)))
	})
	r.conn = dial(t, r.address)
	requireEcho(t, open(r.ctx, t, r.conn, echoMethod), []byte("open"))
	return r
}

func (r *foldRig) handleBatches(answer func(stream grpc.ServerStream, id uint64, key []byte) error) {
	r.handle(batchMethod, func(stream grpc.ServerStream) error {
		r.streams.Add(1)
		return forEachMessage(stream, func(message []byte) error {
			var batch tikvpb.BatchCommandsRequest
			err := batch.Unmarshal(message)
			r.mostInBatch.Store(max(r.mostInBatch.Load(), int64(len(batch.Requests))))
			for i := 0; err == nil && i < len(batch.Requests); i++ {
				r.batched.Add(1)
				err = answer(stream, batch.RequestIds[i], batch.Requests[i].GetRawGet().GetKey())
			}
			return err
		})
	})
}

func (r *foldRig) read(ctx context.Context, key string) error {
	var answer kvrpcpb.RawGetResponse
	err := r.conn.Invoke(ctx, rawGetMethod, &kvrpcpb.RawGetRequest{Context: stub.LeaderContext(), Key: []byte(key)}, &answer)
	if err == nil && string(answer.Value) != string(valueOf([]byte(key))) {
		err = fmt.Errorf("%q was answered with another value", key)
	}
	return err
}

// startSilent returns once the store has the read.
func (r *foldRig) startSilent(ctx context.Context) <-chan error {
	before, ended := r.batched.Load(), make(chan error, 1)
	go func() { ended <- r.read(ctx, "silent") }()
	require.NoError(r.t, wait.Until(r.ctx, "the store has the read", func() bool { return r.batched.Load() > before }))
	return ended
}

func (r *foldRig) requireSent(batched, calls int) {
	r.t.Helper()
	require.Equal(r.t, []int64{int64(batched), int64(calls)}, []int64{r.batched.Load(), r.calls.Load()}, "in batches, and as calls")
}

func TestConcurrentReadsShareOneStreamAndEachGetsItsOwnAnswer(t *testing.T) {
	const callers, reads = 64, 50
	r := newFoldRig(t)
	var group errgroup.Group
	for caller := range callers {
		group.Go(func() (err error) {
			for i := 0; i < reads && err == nil; i++ {
				err = r.read(r.ctx, fmt.Sprint(caller, "/", i))
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	r.requireSent(callers*reads, 0)
	require.EqualValues(t, 1, r.streams.Load())
	require.LessOrEqual(t, r.mostInBatch.Load(), int64(3), "TiKV may serve four as one task")
	require.Equal(t, callers*reads, metric(t, r.sidecar, "folded_reads_total"))
}

func TestAFoldedReadKeepsItsOwnCancellationAndDeadline(t *testing.T) {
	r := newFoldRig(t)
	ctx, cancel := context.WithCancel(r.ctx)
	cancelled, waiting := r.startSilent(ctx), r.startSilent(r.ctx)
	cancel()
	requireCode(t, codes.Canceled, <-cancelled)

	// The client's own clock would hide a deadline that nobody else keeps.
	client := dialFrames(t, r.address)
	client.startCall(1, echoMethod)
	client.WriteData(1, false, framed(0, []byte("open")))
	awaitFrame[*http2.DataFrame](client)
	client.startCall(3, rawGetMethod, "grpc-timeout", "200m")
	client.WriteData(3, true, framed(0, marshal(&kvrpcpb.RawGetRequest{Context: stub.LeaderContext(), Key: []byte("silent")})))
	_, trailers := client.finishCall(3)
	require.Equal(t, fmt.Sprint(int(codes.DeadlineExceeded)), trailers["grpc-status"])

	require.NoError(t, r.read(r.ctx, "next"))
	require.Empty(t, waiting)
	r.requireSent(4, 0)
	r.stop()
	requireCode(t, codes.Unavailable, <-waiting)
}

func TestWhatABatchWouldChangeGoesAsItCame(t *testing.T) {
	r := newFoldRig(t)
	require.NoError(t, r.read(metadata.AppendToOutgoingContext(r.ctx, "trace", "1"), "with metadata"))
	require.NoError(t, r.read(r.ctx, strings.Repeat("long", 2000)))
	r.requireSent(0, 2)

	r.handle(rawPutMethod, echo)
	_, err := call(r.ctx, r.conn, rawPutMethod, marshal(rawPut(nil)))
	require.NoError(t, err)
	r.requireSent(0, 2)

	require.NoError(t, r.read(r.ctx, "large"))
	require.NoError(t, r.read(r.ctx, "after a large reply"))
	r.requireSent(1, 3)
}

func TestALoneReadAndAnyInObserveModeIsNotFolded(t *testing.T) {
	r := newFoldRig(t)
	concurrent := r.conn
	r.conn = dial(t, r.address)
	require.NoError(t, r.read(r.ctx, "alone"))
	r.requireSent(0, 1)

	r.conn = concurrent
	require.NoError(t, r.sidecar.SetMode("observe"))
	require.NoError(t, wait.Until(r.ctx, "a read goes as a call", func() bool {
		return r.read(r.ctx, "observed") == nil && r.calls.Load() > 1
	}))
}

func TestReadsThatAStoreRefusesInABatchGoAsCalls(t *testing.T) {
	for name, refuse := range map[string]func(grpc.ServerStream, uint64, []byte) error{
		"with a status": func(grpc.ServerStream, uint64, []byte) error { return status.Error(codes.InvalidArgument, "no") },
		"with an empty answer": func(stream grpc.ServerStream, id uint64, _ []byte) error {
			return stream.SendMsg(&tikvpb.BatchCommandsResponse{RequestIds: []uint64{id}, Responses: []*tikvpb.BatchCommandsResponse_Response{{}}})
		},
		"with garbage": func(stream grpc.ServerStream, _ uint64, _ []byte) error { return stream.SendMsg([]byte{0xff}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newFoldRig(t)
			r.handleBatches(refuse)
			for range 3 {
				require.NoError(t, r.read(r.ctx, "key"))
			}
			r.requireSent(1, 3)
		})
	}
}

func TestAFoldDoesNotOutstayAStoresGoodbye(t *testing.T) {
	r := newFoldRig(t)
	require.NoError(t, r.read(r.ctx, "before"))
	go r.drain()
	require.NoError(t, wait.Until(r.ctx, "a read takes the new connection", func() bool {
		require.NoError(t, r.read(r.ctx, "meanwhile"))
		return r.calls.Load() > 0
	}))
}
