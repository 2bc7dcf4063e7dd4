package relay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func variedMetadata(prefix string) metadata.MD {
	return metadata.MD{
		prefix + "-plain":    {"a value, with: punctuation"},
		prefix + "-empty":    {""},
		prefix + "-repeated": {"third", "first", "first", "second"},
		prefix + "-bin":      {"\x00\xff\r\n", string(noise(1, 100))},
		// More than one frame holds, even after Huffman coding.
		prefix + "-long": {strings.Repeat("~", 20000)},
	}
}

func requireMetadata(t *testing.T, want, got metadata.MD) {
	t.Helper()
	for key, values := range want {
		require.Equal(t, values, got[key], "the values of %s", key)
	}
}

func TestMetadataPassesBothWays(t *testing.T) {
	exchanges := map[string]struct {
		exchange
		routes []route
	}{
		"opaque": {exchange{testMethod, []byte("request"), []byte("response")}, allRoutes},
		"unary":  {rawGetExchange([]byte("value")), storeRoutes},
		"batch":  {batchExchange([]byte("value")), storeRoutes},
	}
	for name, e := range exchanges {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, e.routes, func(t *testing.T, r *rig) {
				arrived := make(chan metadata.MD, 1)
				r.handle(e.method, func(stream grpc.ServerStream) error {
					incoming, _ := metadata.FromIncomingContext(stream.Context())
					arrived <- incoming
					stream.SetHeader(variedMetadata("header"))
					stream.SetTrailer(variedMetadata("trailer"))
					return forEachMessage(stream, func([]byte) error { return stream.SendMsg(e.response) })
				})
				conn := dial(t, r.address, grpc.WithUserAgent("some-client"))
				ctx := metadata.NewOutgoingContext(testContext(t), variedMetadata("request"))
				// The second call finds the names and values in the HPACK tables.
				for range 2 {
					var header, trailer metadata.MD
					_, err := call(ctx, conn, e.method, e.request, grpc.Header(&header), grpc.Trailer(&trailer))
					require.NoError(t, err)
					incoming := await(t, arrived, "the call")
					requireMetadata(t, variedMetadata("request"), incoming)
					require.Contains(t, strings.Join(incoming["user-agent"], ""), "some-client")
					requireMetadata(t, variedMetadata("header"), header)
					requireMetadata(t, variedMetadata("trailer"), trailer)
				}
			})
		})
	}
}

func TestHeadersDoNotWaitForAMessage(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.handle(testMethod, func(stream grpc.ServerStream) error {
			if err := stream.SendHeader(metadata.Pairs("early", "yes")); err != nil {
				return err
			}
			return echo(stream)
		})
		stream := open(testContext(t), t, dial(t, r.address), testMethod)
		header, err := stream.Header()
		require.NoError(t, err)
		require.Equal(t, []string{"yes"}, header["early"])
		requireCleanEnd(t, stream)
	})
}

// gRPC retries a call only if its failure came without headers, so the shape matters.
func TestTrailersOnlyStaysTrailersOnly(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		for _, method := range []string{testMethod, rawGetMethod} {
			r.handle(method, func(stream grpc.ServerStream) error {
				stream.SetTrailer(metadata.Pairs("why", "because"))
				return status.Error(codes.NotFound, "nothing here")
			})
			var header, trailer metadata.MD
			_, err := call(testContext(t), dial(t, r.address), method, marshal(rawGet()),
				grpc.Header(&header), grpc.Trailer(&trailer))
			requireCode(t, codes.NotFound, err)
			require.Empty(t, header, method)
			require.Equal(t, []string{"because"}, trailer["why"], method)
		}
	})
}

func TestEveryStatusKeepsItsMessageAndDetails(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		conn := dial(t, r.address)
		for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
			want, err := status.New(code, "100% \"odd\"\n文字").WithDetails(wrapperspb.Bytes(noise(int(code), 300)))
			require.NoError(t, err)
			r.handle(testMethod, func(stream grpc.ServerStream) error {
				if err := stream.SendMsg([]byte("before the failure")); err != nil {
					return err
				}
				return want.Err()
			})
			stream := open(testContext(t), t, conn, testMethod)
			requireMessage(t, stream, []byte("before the failure"))
			_, err = receive(stream)
			require.True(t, proto.Equal(want.Proto(), status.Convert(err).Proto()), "want %v, got %v", want, err)
		}
	})
}
