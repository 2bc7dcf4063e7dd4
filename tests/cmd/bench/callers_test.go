package main

import (
	"context"
	"maps"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"tikv-sidecar/tests/stub"
)

func TestUnaryCallsHaveADeadlineAndOnlyGRPCsOwnHeaders(t *testing.T) {
	seen := make(chan context.Context, 1)
	backend := grpc.NewServer(grpc.ForceServerCodec(stub.Codec{}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			seen <- ctx
			return handle(ctx, request)
		}))
	tikvpb.RegisterTikvServer(backend, &store{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go backend.Serve(listener)
	defer backend.Stop()

	s, err := openSession(t.Context(), unaryReads(8), &entrance{layout: oneRegion, stores: []string{listener.Addr().String()}}, 0)
	require.NoError(t, err)
	defer s.close()
	require.Len(t, s.conns, 1)
	require.NoError(t, s.callers[0]())

	call := <-seen
	headers, _ := metadata.FromIncomingContext(call)
	require.ElementsMatch(t, []string{":authority", "content-type", "user-agent", "grpc-accept-encoding"}, slices.Collect(maps.Keys(headers)))
	require.Equal(t, []string{"application/grpc"}, headers["content-type"])
	_, hasDeadline := call.Deadline()
	require.True(t, hasDeadline)
}

func TestStoreAnswersAReadInABatchAsItDoesAlone(t *testing.T) {
	answer, err := answerBatch(&tikvpb.BatchCommandsRequest{Requests: []*batchedRequest{get(3), rawGet(5)}, RequestIds: []uint64{9, 4}})
	require.NoError(t, err)
	require.Equal(t, []uint64{9, 4}, answer.RequestIds)
	alone, _ := (&store{}).KvGet(t.Context(), get(3).GetGet())
	require.Equal(t, alone, answer.Responses[0].GetGet())
	rawAlone, _ := (&store{}).RawGet(t.Context(), rawGet(5).GetRawGet())
	require.Equal(t, rawAlone, answer.Responses[1].GetRawGet())
}

func TestBatchMayBeAnsweredInPartsButEachRequestOnce(t *testing.T) {
	part, err := answerBatch(&tikvpb.BatchCommandsRequest{Requests: []*batchedRequest{get(3)}, RequestIds: []uint64{2}})
	require.NoError(t, err)
	awaited, err := checkBatch(part, []uint64{1, 2}, 3)
	require.NoError(t, err)
	require.Equal(t, []uint64{1}, awaited)
	_, err = checkBatch(part, awaited, 3)
	require.EqualError(t, err, "got an answer to 2, while awaiting [1]")
}

func TestLatencyAtAFixedRateRunsFromWhenTheCallWasDue(t *testing.T) {
	due := make(chan time.Time, 1)
	due <- time.Now().Add(-time.Hour)
	close(due)
	latencies, err := serveDue(func() error { return nil }, due)
	require.NoError(t, err)
	require.GreaterOrEqual(t, latencies[0], time.Hour)
}

func TestFixedRateMakesEveryCallThatIsDue(t *testing.T) {
	result, err := driveAtRate([]operation{func() error { return nil }}, 100_000, time.Millisecond)
	require.NoError(t, err)
	require.Len(t, result.latencies, 100)
}
