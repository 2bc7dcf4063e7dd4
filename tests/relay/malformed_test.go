package relay

import (
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
)

// withBystander shows that what happens in between harms neither a stream on another connection
// nor new connections.
func (r *rig) withBystander(t *testing.T, between func()) {
	ctx := testContext(t)
	r.handle(batchMethod, answerKeysAsValues)
	bystander := open(ctx, t, dial(t, r.address), batchMethod)
	requireBatchedRead(t, bystander, 1)
	between()
	requireBatchedRead(t, bystander, 2)
	require.NoError(t, callEcho(ctx, dial(t, r.address), "a newcomer"))
}

func TestMalformedFrameEndsOnlyItsConnection(t *testing.T) {
	for name, frame := range map[string]struct {
		kind     http2.FrameType
		flags    http2.Flags
		streamID uint32
		payload  []byte
		want     http2.ErrCode
	}{
		"short WINDOW_UPDATE": {http2.FrameWindowUpdate, 0, 0, []byte{1, 2, 3}, http2.ErrCodeFrameSize},
		"DATA on no stream":   {http2.FrameData, 0, 0, []byte("data"), http2.ErrCodeProtocol},
		"bad HPACK index":     {http2.FrameHeaders, http2.FlagHeadersEndHeaders, 3, []byte{0xff, 0x7f}, http2.ErrCodeCompression},
	} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, sidecarRoutes, func(t *testing.T, r *rig) {
				r.withBystander(t, func() {
					calls, client := r.hang(testMethod, 1), dialFrames(t, r.address)
					client.startCall(1, testMethod)
					await(t, calls.began, "the call to begin")
					require.NoError(t, client.WriteRawFrame(frame.kind, frame.flags, frame.streamID, frame.payload))
					require.Equal(t, frame.want, awaitFrame[*http2.GoAwayFrame](client).ErrCode)
					requireClosedByPeer(t, client.conn)
					await(t, calls.ended, "the connection's call to end at the backend")
					awaitLog(t, r.sidecar, "malformed")
				})
			})
		})
	}
}

func TestGarbagePrefaceEndsOnlyItsConnection(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.withBystander(t, func() {
			conn := dialTCP(t, r.address)
			_, err := io.WriteString(conn, "\x00\x01 this is neither HTTP/2 nor HTTP/1.1\r\n\r\n")
			require.NoError(t, err)
			requireClosedByPeer(t, conn)
			// On the PD port, what is not HTTP/2 is for PD to judge.
			if r.route == storeListener {
				awaitLog(t, r.sidecar, "malformed")
			}
		})
	})
}

func TestMalformedBatchFailsOnlyItsCall(t *testing.T) {
	const commands, ids, rawGetTag = 1, 2, 13
	const internal, invalidArgument = "13", "3"
	valid := batchedRead(1, []byte("key"))
	for name, request := range map[string]struct {
		body   []byte
		fields []string
	}{
		"unknown message flag":        {body: framed(7, valid)},
		"compressed with no encoding": {body: framed(1, valid)},
		"corrupt gzip":                {body: framed(1, valid), fields: []string{"grpc-encoding", "gzip"}},
		"stream ends within a prefix": {body: framed(0, valid)[:3]},
		"stream ends within a body":   {body: framed(0, valid)[:20]},
		"truncated protobuf":          {body: framed(0, valid[:len(valid)/2])},
		"endless varint":              {body: framed(0, slices.Repeat([]byte{0xff}, 20))},
		"truncated command": {
			body: framed(0, slices.Concat(bytesField(commands, bytesField(rawGetTag, marshal(rawGet()))[:9]), varintField(ids, 1))),
		},
		"more ids than commands": {body: framed(0, slices.Concat(valid, varintField(ids, 2)))},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, storeListener)
			r.withBystander(t, func() {
				client := dialFrames(t, r.address)
				client.startCall(1, batchMethod, request.fields...)
				require.NoError(t, client.WriteData(1, true, request.body))
				_, trailers := client.finishCall(1)
				require.Contains(t, []string{internal, invalidArgument}, trailers["grpc-status"], "%v", trailers)
				require.Contains(t, trailers["grpc-message"], "malformed")
				awaitLog(t, r.sidecar, "malformed")

				client.startCall(3, echoMethod)
				client.requireEchoToEnd(3)
			})
		})
	}
}
