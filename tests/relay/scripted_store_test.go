package relay

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

// A script is what a store does, frame by frame, once it has the whole of a client's call.
type script func(conn frameConn, streamID uint32)

// answerCall sends an empty message, which to a probe is a successful read.
func answerCall(conn frameConn, streamID uint32) {
	conn.writeFields(streamID, false, ":status", "200", "content-type", "application/grpc")
	conn.WriteData(streamID, false, framed(0, nil))
	conn.writeFields(streamID, true, "grpc-status", "0")
}

// onScriptedStore runs a test against a store that follows the script for the first call, and
// answers the later ones. Each callStore is a new call on one connection.
func onScriptedStore(t *testing.T, first script, test func(t *testing.T, callStore func() error)) {
	for _, route := range storeRoutes {
		t.Run(string(route), func(t *testing.T) {
			listener := listen(t)
			var calls atomic.Int64
			go acceptFrames(listener, func(conn frameConn, streamID uint32) {
				if calls.Add(1) == 1 {
					first(conn, streamID)
				} else {
					answerCall(conn, streamID)
				}
			})
			address, _ := routeToStore(t, route, listener.Addr().String())
			ctx, conn := testContext(t), dial(t, address)
			test(t, func() error {
				_, err := call(ctx, conn, testMethod, []byte("request"))
				return err
			})
		})
	}
}

func acceptFrames(listener net.Listener, onCall script) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go serveFrames(newFrameConn(conn), onCall)
	}
}

func serveFrames(conn frameConn, onCall script) {
	defer conn.conn.Close()
	if _, err := io.ReadFull(conn.conn, make([]byte, len(http2.ClientPreface))); err != nil {
		return
	}
	conn.WriteSettings()
	isProbe := map[uint32]bool{}
	for {
		frame, err := conn.next()
		if err != nil {
			return
		}
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			isProbe[frame.StreamID] = slices.ContainsFunc(frame.Fields, func(field hpack.HeaderField) bool {
				return field.Name == "user-agent" && strings.HasPrefix(field.Value, "tikv-sidecar")
			})
		case *http2.DataFrame:
			switch {
			case !frame.StreamEnded():
			case !isProbe[frame.StreamID]:
				onCall(conn, frame.StreamID)
			default:
				answerCall(conn, frame.StreamID)
			}
		}
	}
}

// TiKV drops a connection whose peer leaves its ping unanswered.
func TestStoresPingIsAnswered(t *testing.T) {
	payload := [8]byte(noise(0, 8))
	answerOnceAcknowledged := func(conn frameConn, streamID uint32) {
		conn.WritePing(false, payload)
		for {
			frame, err := conn.next()
			if err != nil {
				return
			}
			if ping, ok := frame.(*http2.PingFrame); ok && ping.IsAck() && ping.Data == payload {
				answerCall(conn, streamID)
				return
			}
		}
	}
	onScriptedStore(t, answerOnceAcknowledged, func(t *testing.T, callStore func() error) {
		require.NoError(t, callStore())
	})
}

// Either the sidecar or the client may try again, but the caller must not see a failure.
func TestCallThatTheStoreNeverBeganIsRetried(t *testing.T) {
	for name, refuse := range map[string]script{
		"refused stream": func(conn frameConn, streamID uint32) {
			conn.WriteRSTStream(streamID, http2.ErrCodeRefusedStream)
		},
		"beyond GOAWAY": func(conn frameConn, streamID uint32) {
			conn.WriteGoAway(max(streamID, 2)-2, http2.ErrCodeNo, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onScriptedStore(t, refuse, func(t *testing.T, callStore func() error) { require.NoError(t, callStore()) })
		})
	}
}

// The store answers every call but the first, so success would mean that it was sent again.
func TestCallThatTheStoreMayHaveBegunFails(t *testing.T) {
	for name, fail := range map[string]script{
		"GOAWAY and close": func(conn frameConn, streamID uint32) {
			conn.WriteGoAway(streamID, http2.ErrCodeInternal, nil)
			conn.conn.Close()
		},
		"close within a message": func(conn frameConn, streamID uint32) {
			conn.writeFields(streamID, false, ":status", "200", "content-type", "application/grpc")
			conn.WriteData(streamID, false, framed(0, []byte("answer"))[:7])
			conn.conn.Close()
		},
		"malformed frame": func(conn frameConn, _ uint32) {
			conn.WriteRawFrame(http2.FrameWindowUpdate, 0, 0, []byte{1, 2, 3})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onScriptedStore(t, fail, func(t *testing.T, callStore func() error) {
				requireCode(t, codes.Unavailable, callStore())
				eventually(t, "calls to work again", func() bool { return callStore() == nil })
			})
		})
	}
}

// A grpc-go server resets a stream at its deadline, wherever its answer has got to.
func TestResetWithinAMessageFailsThatCallAlone(t *testing.T) {
	for _, route := range storeRoutes {
		t.Run(string(route), func(t *testing.T) {
			listener, bystanders := listen(t), make(chan uint32, 1)
			go acceptFrames(listener, func(conn frameConn, streamID uint32) {
				select {
				case bystander := <-bystanders:
					conn.writeFields(streamID, false, ":status", "200", "content-type", "application/grpc")
					var burst bytes.Buffer // So that it all arrives in one read.
					frames := http2.NewFramer(&burst, nil)
					frames.WriteData(streamID, false, framed(0, []byte("whole")))
					frames.WriteData(streamID, false, framed(0, []byte("answer"))[:7])
					frames.WriteRSTStream(streamID, http2.ErrCodeCancel)
					conn.conn.Write(burst.Bytes())
					answerCall(conn, bystander)
				default:
					bystanders <- streamID
				}
			})
			address, _ := routeToStore(t, route, listener.Addr().String())
			ctx, conn := testContext(t), dial(t, address)
			bystander := callInBackground(ctx, conn, testMethod, nil)
			eventually(t, "the first call to arrive", func() bool { return len(bystanders) == 1 })

			stream := open(ctx, t, conn, testMethod)
			require.NoError(t, stream.CloseSend())
			requireMessage(t, stream, []byte("whole"))
			_, err := receive(stream)
			requireCode(t, codes.Canceled, err)
			require.NoError(t, await(t, bystander, "the first call to end"))
		})
	}
}
