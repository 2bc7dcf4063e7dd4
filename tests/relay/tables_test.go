package relay

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/stub"
)

func TestRequestPastTheLimitOfOpenOnesFailsAlone(t *testing.T) {
	const limit, perBatch = 262_144, 1024
	r := newRig(t, storeListener).trusted(t) // Batches for a suspect store would be split.
	require.NoError(t, r.sidecar.CapMemory(2*memoryCap))
	answerFirst := make(chan struct{})
	r.handle(batchMethod, func(stream grpc.ServerStream) error {
		for range limit / perBatch {
			if _, err := receive(stream); err != nil {
				return err
			}
		}
		<-answerFirst
		stream.SendMsg(batchedValue(1, []byte("late")))
		return answerKeysAsValues(stream)
	})
	stream := open(testContext(t), t, dial(t, r.address), batchMethod)
	for first := uint64(1); first <= limit; first += perBatch {
		var batch bytes.Buffer // Protobuf merges messages that follow each other.
		for id := range uint64(perBatch) {
			batch.Write(batchedRead(first+id, nil))
		}
		require.NoError(t, stream.SendMsg(batch.Bytes()))
	}

	require.NoError(t, stream.SendMsg(batchedRead(limit+1, nil)))
	var refusal tikvpb.BatchCommandsResponse
	require.NoError(t, stream.RecvMsg(&refusal))
	require.Equal(t, []uint64{limit + 1}, refusal.RequestIds)
	require.Nil(t, refusal.Responses[0].Cmd)
	awaitLog(t, r.sidecar, fmt.Sprintf("over the limit of %d open requests", limit))

	close(answerFirst)
	requireMessage(t, stream, batchedValue(1, []byte("late")))
	requireBatchedRead(t, stream, limit+2)
}

// withEndlessRegions makes PD answer each of a client's scans with regions that it has not named yet.
func withEndlessRegions() grpc.ServerOption {
	lastID := uint64(stub.RegionID)
	return grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		answer, err := next(ctx, request)
		if page, ok := answer.(*pdpb.ScanRegionsResponse); ok && !isFromSidecarItself(ctx) {
			*page = pdpb.ScanRegionsResponse{Header: page.Header}
			for range request.(*pdpb.ScanRegionsRequest).Limit {
				lastID++
				peer := &metapb.Peer{Id: lastID, StoreId: 2}
				region := &metapb.Region{Id: lastID, RegionEpoch: &metapb.RegionEpoch{}, Peers: []*metapb.Peer{peer}}
				page.Regions = append(page.Regions, &pdpb.Region{Region: region, Leader: peer})
			}
		}
		return answer, err
	})
}

// failForwardedCalls is a neighbour that cannot reach the dead store either.
func failForwardedCalls(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, serve grpc.StreamHandler) error {
	if len(metadata.ValueFromIncomingContext(stream.Context(), "tikv-forwarded-host")) > 0 {
		return status.Error(codes.Unavailable, "connection refused")
	}
	return serve(server, stream)
}

// The sidecar asks PD about a region only if it does not remember the replicas.
func TestRegionThatWasForgottenIsLookedUpAgain(t *testing.T) {
	const limit, perPage = 220_000, 10_000
	for name, c := range map[string]struct {
		laterRegions int
		forgotten    bool
	}{"within the limit": {limit - perPage, false}, "past the limit": {limit + perPage, true}} {
		t.Run(name, func(t *testing.T) {
			listener, refusing := listen(t), reservePorts(t).Addr(0)
			stores := []string{refusing}
			for range 2 {
				replica := startBackend(t, listen(t), nil, grpc.StreamInterceptor(failForwardedCalls))
				replica.handle(batchMethod, answerKeysAsValues) // Serving a lookup shows that it leads.
				stores = append(stores, replica.ownAddress())
			}
			pdAddress := startBackend(t, listener, stub.NewPD(listener.Addr().String(), stores...), withEndlessRegions()).ownAddress()
			sidecar := startSidecar(t, pdAddress)
			require.NoError(t, sidecar.CapMemory(memoryCap))

			ctx, pd := testContext(t), pdpb.NewPDClient(dial(t, sidecar.Addr))
			header := &pdpb.RequestHeader{ClusterId: stub.ClusterID}
			_, err := pd.GetRegionByID(ctx, &pdpb.GetRegionByIDRequest{Header: header, RegionId: stub.RegionID})
			require.NoError(t, err)
			for range c.laterRegions / perPage {
				_, err := pd.ScanRegions(ctx, &pdpb.ScanRegionsRequest{Header: header, Limit: perPage})
				require.NoError(t, err)
			}

			var answer kvrpcpb.RawGetResponse
			require.NoError(t, dial(t, listenerOf(t, sidecar, stub.LeaderStoreID)).Invoke(ctx, rawGetMethod, rawGet(), &answer))
			require.Contains(t, []uint64{2, 3}, answer.RegionError.GetNotLeader().GetLeader().GetStoreId(), "%v", &answer)
			require.Equal(t, c.forgotten, metric(t, sidecar, "leader_lookups_total", "source", "pd") > 0)
		})
	}
}

func TestFeedPastTheLimitOfSubscriptionsIsEnded(t *testing.T) {
	const limit, method = 1 << 22, "/cdcpb.ChangeData/EventFeedV2"
	r := newRig(t, storeListener)
	require.NoError(t, r.sidecar.CapMemory(2*memoryCap))
	full := make(chan struct{})
	r.handle(method, func(stream grpc.ServerStream) error {
		for count := 1; ; count++ {
			if _, err := receive(stream); err != nil {
				return err
			} else if count == limit {
				close(full)
			}
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 5*patience) // Millions of messages take a while.
	defer cancel()
	stream := open(ctx, t, dial(t, r.address), method)
	for region := range uint64(limit) {
		require.NoError(t, stream.SendMsg(&cdcpb.ChangeDataRequest{RegionId: region + 1}))
	}
	select {
	case <-full:
	case <-ctx.Done():
		t.Fatal("not every registration within the limit arrived")
	}
	require.NoError(t, stream.SendMsg(&cdcpb.ChangeDataRequest{RegionId: limit + 1}))
	require.ErrorContains(t, stream.RecvMsg(&cdcpb.ChangeDataEvent{}), fmt.Sprintf("over the limit of %d subscriptions", limit))
}
