package relay

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/stub"
)

const (
	// The sidecar knows nothing of this service. Every backend serves Echo.
	echoMethod = "/relay.Unknown/Echo"
	testMethod = "/relay.Unknown/Test"

	// The sidecar looks inside these.
	rawGetMethod = "/tikvpb.Tikv/RawGet"
	rawPutMethod = "/tikvpb.Tikv/RawPut"
	batchMethod  = "/tikvpb.Tikv/BatchCommands"
)

func dial(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	options = append(options, grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	conn, err := stub.Dial(address, options...)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func call(ctx context.Context, conn *grpc.ClientConn, method string, request []byte, options ...grpc.CallOption) ([]byte, error) {
	var response []byte
	err := conn.Invoke(ctx, method, request, &response, options...)
	return response, err
}

func open(ctx context.Context, t *testing.T, conn *grpc.ClientConn, method string, options ...grpc.CallOption) grpc.ClientStream {
	t.Helper()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method, options...)
	require.NoError(t, err)
	return stream
}

type receiver interface{ RecvMsg(any) error }

func receive(stream receiver) ([]byte, error) {
	var message []byte
	err := stream.RecvMsg(&message)
	return message, err
}

// callEcho makes one unary call and checks its answer.
func callEcho(ctx context.Context, conn *grpc.ClientConn, text string) error {
	response, err := call(ctx, conn, echoMethod, []byte(text))
	if err == nil && string(response) != text {
		err = fmt.Errorf("sent %q and got %q", text, response)
	}
	return err
}

// requireEcho makes one round trip on a stream whose backend echoes.
func requireEcho(t *testing.T, stream grpc.ClientStream, message []byte) {
	t.Helper()
	require.NoError(t, stream.SendMsg(message))
	requireMessage(t, stream, message)
}

func requireMessage(t *testing.T, stream receiver, want []byte) {
	t.Helper()
	got, err := receive(stream)
	require.NoError(t, err)
	requireSameBytes(t, want, got)
}

// requireCleanEnd closes the client's side, and expects status OK with no further message.
func requireCleanEnd(t *testing.T, stream grpc.ClientStream) {
	t.Helper()
	require.NoError(t, stream.CloseSend())
	_, err := receive(stream)
	require.Equal(t, io.EOF, err)
}

func requireCode(t *testing.T, want codes.Code, err error) {
	t.Helper()
	require.Equal(t, want.String(), status.Code(err).String(), "the error: %v", err)
}

// requireSameBytes stays brief about messages of any size.
func requireSameBytes(t *testing.T, want, got []byte) {
	t.Helper()
	if !bytes.Equal(want, got) {
		t.Fatalf("want %d bytes, starting %.200x\n got %d bytes, starting %.200x", len(want), want, len(got), got)
	}
}

// noise returns bytes that depend on the seed alone, in which a lost or swapped piece shows.
func noise(seed, size int) []byte {
	data := make([]byte, size)
	rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}
