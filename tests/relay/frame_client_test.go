package relay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// frameConn is either end of an HTTP/2 connection, for what grpc-go would never send or show.
type frameConn struct {
	*http2.Framer
	conn net.Conn
}

func newFrameConn(conn net.Conn) frameConn {
	framer := http2.NewFramer(conn, conn)
	framer.AllowIllegalWrites = true
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	return frameConn{framer, conn}
}

// writeFields sends one header block from pairs of a name and a value.
func (c frameConn) writeFields(streamID uint32, endStream bool, pairs ...string) error {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for i := 0; i < len(pairs); i += 2 {
		// Sensitive fields stay out of the dynamic table, so each block can have a new encoder.
		encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: true})
	}
	return c.WriteHeaders(http2.HeadersFrameParam{
		StreamID: streamID, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: endStream,
	})
}

// next returns the next frame, having acknowledged it if the protocol asks for that.
func (c frameConn) next() (http2.Frame, error) {
	frame, err := c.ReadFrame()
	// A write fails only if the peer is gone, and what it sent before that is still to be read.
	switch frame := frame.(type) {
	case *http2.SettingsFrame:
		if !frame.IsAck() {
			_ = c.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			_ = c.WritePing(true, frame.Data)
		}
	}
	return frame, err
}

// frameClient is a client that fails its test on any surprise.
type frameClient struct {
	frameConn
	t *testing.T
}

func dialTCP(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// dialFrames returns once the server has acknowledged the client's settings.
func dialFrames(t *testing.T, address string) frameClient {
	conn := dialTCP(t, address)
	_, err := io.WriteString(conn, http2.ClientPreface)
	require.NoError(t, err)
	client := frameClient{newFrameConn(conn), t}
	require.NoError(t, client.WriteSettings())
	for !awaitFrame[*http2.SettingsFrame](client).IsAck() {
	}
	return client
}

func (c frameClient) startCall(streamID uint32, method string, extraFields ...string) {
	require.NoError(c.t, c.writeFields(streamID, false, append([]string{
		":method", "POST", ":scheme", "http", ":path", method, ":authority", c.conn.RemoteAddr().String(),
		"content-type", "application/grpc", "te", "trailers",
	}, extraFields...)...))
}

// finishCall reads a call to its end, and returns its body and last fields.
func (c frameClient) finishCall(streamID uint32) (body []byte, trailers map[string]string) {
	for {
		frame := awaitFrame[http2.Frame](c)
		if id := frame.Header().StreamID; id != streamID && id != 0 {
			continue
		}
		switch frame := frame.(type) {
		case *http2.DataFrame:
			body = append(body, frame.Data()...)
		case *http2.MetaHeadersFrame:
			if frame.StreamEnded() {
				trailers = map[string]string{}
				for _, field := range frame.Fields {
					trailers[field.Name] = field.Value
				}
				return body, trailers
			}
		case *http2.RSTStreamFrame, *http2.GoAwayFrame:
			c.t.Fatalf("the call got no status but %v", frame)
		}
	}
}

// awaitFrame skips to the next frame of the given type.
func awaitFrame[F http2.Frame](c frameClient) F {
	c.t.Helper()
	for {
		frame, err := c.next()
		require.NoError(c.t, err, "while waiting for a %T", *new(F))
		if wanted, ok := frame.(F); ok {
			return wanted
		}
	}
}

// requireClosedByPeer reads to the end, which may be a close or a reset.
func requireClosedByPeer(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, conn)
	require.False(t, errors.Is(err, os.ErrDeadlineExceeded), "the connection was left open")
}

// framed puts gRPC's prefix before a message. A flag of 1 marks it as compressed.
func framed(flag byte, message []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message))), message...)
}
