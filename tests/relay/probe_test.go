package relay

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/util/codec"
	"google.golang.org/grpc"
)

// On API V2, TiKV takes a read of a key outside its region for a critical error.
func TestProbeOfAnAPIV2StoreReadsNoKey(t *testing.T) {
	probes := make(chan *kvrpcpb.RawGetRequest, 64)
	answerAsV2 := func(_ any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
		var probe kvrpcpb.RawGetRequest
		if err := stream.RecvMsg(&probe); err != nil {
			return err
		}
		if probe.Context.GetApiVersion() != kvrpcpb.APIVersion_V2 {
			return stream.SendMsg(&kvrpcpb.RawGetResponse{
				Error: "Api version in request does not match with TiKV storage, cmd: raw_get, storage: V2, request: V1",
			})
		}
		probes <- &probe
		return stream.SendMsg(&kvrpcpb.RawGetResponse{Error: "cf is deprecated in API V2, cf name: " + probe.Cf})
	}
	r := newRig(t, storeListener, grpc.StreamInterceptor(answerAsV2))

	probe := await(t, probes, "a probe in API V2")
	require.NotEmpty(t, probe.Cf)
	require.Equal(t, "r\x00\x00\x00", string(probe.Key[:4]), "the raw prefix and a keyspace")
	rest, _, err := codec.DecodeBytes(probe.Key, nil)
	require.NoError(t, err, "it could become a region's boundary")
	require.Empty(t, rest)
	eventually(t, "the probe to count as a success", func() bool { return metric(t, r.sidecar, "probes_total", "result", "ok") > 0 })
}
