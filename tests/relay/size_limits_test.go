package relay

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"

	"tikv-sidecar/tests/stub"
)

func TestMessageOverTheLimitIsRefusedFromItsPrefix(t *testing.T) {
	const limit = 1<<31 - 1
	r := newRig(t, storeListener).capped(t)
	for _, method := range []string{rawPutMethod, batchMethod} {
		r.withBystander(t, func() {
			client := dialFrames(t, r.address)
			client.startCall(1, method)
			require.NoError(t, client.WriteData(1, false, binary.BigEndian.AppendUint32([]byte{0}, limit+1)))
			_, trailers := client.finishCall(1)
			require.Equal(t, fmt.Sprint(int(codes.ResourceExhausted)), trailers["grpc-status"], method)
			require.Contains(t, trailers["grpc-message"], fmt.Sprint("limit of ", limit), method)
		})
	}
}

// precompressed sends messages that are gzip already.
type precompressed struct{}

func (precompressed) Type() string { return "gzip" }

func (precompressed) Do(out io.Writer, message []byte) error {
	_, err := out.Write(message)
	return err
}

// gzippedZeros repeats one member of a mebibyte, which is far quicker than compressing them all.
func gzippedZeros(mebibytes int) []byte {
	var member bytes.Buffer
	writer := gzip.NewWriter(&member)
	writer.Write(make([]byte, 1<<20))
	writer.Close()
	return bytes.Repeat(member.Bytes(), mebibytes)
}

func TestMessageThatInflatesTooFarIsRefused(t *testing.T) {
	bomb := gzippedZeros(8 << 10)
	requireRefused := func(t *testing.T, r *rig, cause string) {
		r.withBystander(t, func() {
			//lint:ignore SA1019 The newer option would need the name "gzip" for the whole process.
			conn := dial(t, r.address, grpc.WithCompressor(precompressed{}))
			_, err := call(testContext(t), conn, batchMethod, bomb)
			requireCode(t, codes.ResourceExhausted, err)
			require.ErrorContains(t, err, cause)
		})
	}
	t.Run("past its own limit", func(t *testing.T) {
		const limit = 1 << 30
		r := newRigWithMaxBuffered(t, 4*limit)
		// A growing buffer may be held beside a new one of twice its size.
		require.NoError(t, r.sidecar.CapMemory(3*limit+memoryCap))
		requireRefused(t, r, fmt.Sprint("inflates past the limit of ", limit))
	})
	t.Run("past max-buffered", func(t *testing.T) { requireRefused(t, newLimitedRig(t), "max-buffered") })
}

func TestHeadersOverTheLimitEndOnlyTheirCall(t *testing.T) {
	const limit = 256 << 10
	padding := func(size int) metadata.MD {
		return metadata.MD{"padding": slices.Repeat([]string{strings.Repeat("x", 8<<10)}, size/(8<<10))}
	}
	for name, padded := range map[string]func(*rig, *grpc.ClientConn, int) error{
		"from the client": func(_ *rig, conn *grpc.ClientConn, size int) error {
			return callEcho(metadata.NewOutgoingContext(testContext(t), padding(size)), conn, "padded")
		},
		"from the server": func(r *rig, conn *grpc.ClientConn, size int) error {
			r.handle(testMethod, func(stream grpc.ServerStream) error {
				stream.SetHeader(padding(size))
				return echo(stream)
			})
			_, err := call(testContext(t), conn, testMethod, nil)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, sidecarRoutes, func(t *testing.T, r *rig) {
				conn := dial(t, r.capped(t).address)
				bystander := open(testContext(t), t, conn, echoMethod)
				require.NoError(t, padded(r, conn, limit*7/8))
				require.Error(t, padded(r, conn, limit*9/8))
				awaitLog(t, r.sidecar, fmt.Sprint("headers over the limit of ", limit))
				requireEcho(t, bystander, []byte("the same connection"))
			})
		})
	}
}

// nestedGroups is an unknown field that a parser has to descend into, unlike one of bytes.
func nestedGroups(depth int) []byte {
	return slices.Concat(
		bytes.Repeat(protowire.AppendTag(nil, 9001, protowire.StartGroupType), depth),
		bytes.Repeat(protowire.AppendTag(nil, 9001, protowire.EndGroupType), depth))
}

func TestNestingOfAnyDepthPassesWhereAMessageIsOnlyScanned(t *testing.T) {
	r, deep := newRig(t, storeListener).capped(t), nestedGroups(1_000_000)
	for _, e := range []exchange{rawGetExchange([]byte("value")), batchExchange([]byte("value"))} {
		r.requireIntact(t, exchange{e.method, slices.Concat(deep, e.request), slices.Concat(deep, e.response)})
	}
}

func TestNestingOverTheLimitFailsAnAnswerThatIsParsed(t *testing.T) {
	const limit = 100
	depths := make(chan int, 1)
	deepen := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		answer, err := next(ctx, request)
		if stores, ok := answer.(*pdpb.GetAllStoresResponse); ok && !isFromSidecarItself(ctx) {
			return slices.Concat(marshal(stores), nestedGroups(<-depths)), nil
		}
		return answer, err
	}
	r := newRig(t, pdListener, grpc.UnaryInterceptor(deepen)).capped(t)
	listStores := func(depth int) error {
		depths <- depth
		request := &pdpb.GetAllStoresRequest{Header: &pdpb.RequestHeader{ClusterId: stub.ClusterID}}
		_, err := call(testContext(t), dial(t, r.address), "/pdpb.PD/GetAllStores", marshal(request))
		return err
	}
	for _, depth := range []int{limit + 1, 1_000_000} {
		err := listStores(depth)
		requireCode(t, codes.Internal, err)
		require.ErrorContains(t, err, "malformed")
	}
	require.NoError(t, listStores(limit))
}

func TestEtcdCallsThatWaitForPDAreRefusedPastTheirLimit(t *testing.T) {
	const limit = 64 << 20
	sidecar := launchSidecar(t, reservePorts(t).Addr(0))
	require.NoError(t, sidecar.WaitAlive())
	require.NoError(t, sidecar.CapMemory(2*memoryCap))
	_, err := call(testContext(t), dial(t, sidecar.Addr), "/etcdserverpb.KV/Range", bytesField(1, make([]byte, limit)))
	requireCode(t, codes.Unavailable, err)
	require.ErrorContains(t, err, fmt.Sprint("limit of ", limit))
}
