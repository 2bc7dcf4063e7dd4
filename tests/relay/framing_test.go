package relay

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

func TestBatchesMayBeSplitIntoFramesAnyhow(t *testing.T) {
	var requests, responses []byte
	for id := uint64(1); id <= 3; id++ {
		requests = append(requests, framed(0, batchedRead(id, noise(int(id), 50)))...)
		responses = append(responses, framed(0, batchedValue(id, noise(int(id), 50)))...)
	}
	onRoutes(t, storeRoutes, func(t *testing.T, r *rig) {
		r.handle(batchMethod, answerKeysAsValues)
		for _, frameSize := range []int{1, 3, 100, len(requests)} {
			client := dialFrames(t, r.address)
			client.startCall(1, batchMethod)
			for piece := range slices.Chunk(requests, frameSize) {
				require.NoError(t, client.WriteDataPadded(1, false, piece, make([]byte, 7)))
			}
			require.NoError(t, client.WriteData(1, true, nil))
			body, trailers := client.finishCall(1)
			require.Equal(t, "0", trailers["grpc-status"], "in frames of %d bytes: %v", frameSize, trailers)
			requireSameBytes(t, responses, body)
		}
	})
}

func TestFramesOfAnUnknownTypeAreIgnored(t *testing.T) {
	onRoutes(t, sidecarRoutes, func(t *testing.T, r *rig) {
		client := dialFrames(t, r.address)
		require.NoError(t, client.WriteRawFrame(0xf0, 0, 0, []byte("from the future")))
		client.startCall(1, echoMethod)
		client.requireEchoToEnd(1)
	})
}

// PD hangs up on a client that pings often, so the sidecar must answer pings and not pass them on.
func TestKeepalivePingsAreAnswered(t *testing.T) {
	for _, route := range allRoutes {
		t.Run(string(route), func(t *testing.T) {
			var policy keepalive.EnforcementPolicy // The default is as strict as PD.
			if route == direct {
				policy = keepalive.EnforcementPolicy{MinTime: 1, PermitWithoutStream: true}
			}
			client := dialFrames(t, newRig(t, route, grpc.KeepaliveEnforcementPolicy(policy)).address)
			client.requirePingsAnswered()
			client.startCall(1, echoMethod)
			client.requirePingsAnswered()
			client.requireEchoToEnd(1)
		})
	}
}

func (c frameClient) requirePingsAnswered() {
	for i := range 200 {
		payload := [8]byte(noise(i, 8))
		require.NoError(c.t, c.WritePing(false, payload))
		ping := awaitFrame[*http2.PingFrame](c)
		for !ping.IsAck() {
			ping = awaitFrame[*http2.PingFrame](c)
		}
		require.Equal(c.t, payload, ping.Data)
	}
}

// requireEchoToEnd completes a call to echoMethod that has been started.
func (c frameClient) requireEchoToEnd(streamID uint32) {
	message := framed(0, []byte("message"))
	require.NoError(c.t, c.WriteData(streamID, true, message))
	body, trailers := c.finishCall(streamID)
	require.Equal(c.t, "0", trailers["grpc-status"], "%v", trailers)
	require.Equal(c.t, message, body)
}
