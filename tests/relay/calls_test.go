package relay

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// These sizes put the end of a message, with its 5-byte prefix, on both sides of HTTP/2's default
// frame size and default window.
var edgeSizes = []int{0, 1, 16378, 16379, 16380, 65529, 65530, 65531, 1 << 20, 0}

func TestUnaryCalls(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		conn := dial(t, r.address)
		for i, size := range edgeSizes {
			response, err := call(testContext(t), conn, echoMethod, noise(i, size))
			require.NoError(t, err)
			requireSameBytes(t, noise(i, size), response)
		}
	})
}

func TestServerStreaming(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.handle(testMethod, func(stream grpc.ServerStream) error {
			for i, size := range edgeSizes {
				if err := stream.SendMsg(noise(i, size)); err != nil {
					return err
				}
			}
			return nil
		})
		stream := open(testContext(t), t, dial(t, r.address), testMethod)
		require.NoError(t, stream.SendMsg([]byte("request")))
		require.NoError(t, stream.CloseSend())
		for i, size := range edgeSizes {
			requireMessage(t, stream, noise(i, size))
		}
		requireCleanEnd(t, stream)
	})
}

func TestClientStreaming(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.handle(testMethod, func(stream grpc.ServerStream) error {
			var joined []byte
			if err := forEachMessage(stream, func(message []byte) error {
				joined = slices.Concat(joined, message, []byte("|"))
				return nil
			}); err != nil {
				return err
			}
			return stream.SendMsg(joined)
		})
		stream := open(testContext(t), t, dial(t, r.address), testMethod)
		var want []byte
		for i, size := range edgeSizes {
			require.NoError(t, stream.SendMsg(noise(i, size)))
			want = slices.Concat(want, noise(i, size), []byte("|"))
		}
		require.NoError(t, stream.CloseSend())
		requireMessage(t, stream, want)
		requireCleanEnd(t, stream)
	})
}

func TestBidirectionalStreamingHoldsNoMessageBack(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		stream := open(testContext(t), t, dial(t, r.address), echoMethod)
		for i, size := range edgeSizes {
			requireEcho(t, stream, noise(i, size))
		}
		requireCleanEnd(t, stream)
	})
}

func TestStreamWithoutMessages(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		requireCleanEnd(t, open(testContext(t), t, dial(t, r.address), echoMethod))
	})
}

func TestBackendMaySpeakFirst(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.handle(testMethod, func(stream grpc.ServerStream) error { return stream.SendMsg([]byte("greeting")) })
		stream := open(testContext(t), t, dial(t, r.address), testMethod)
		requireMessage(t, stream, []byte("greeting"))
		requireCleanEnd(t, stream)
	})
}

func TestBackendMayEndACallWhileTheClientStillSends(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.handle(testMethod, func(grpc.ServerStream) error { return status.Error(codes.PermissionDenied, "enough") })
		ctx, conn := testContext(t), dial(t, r.address)
		// Repeated, so that window credit lost with the unread bytes would stall the connection.
		request := noise(0, 4<<20)
		for range 100 {
			_, err := call(ctx, conn, testMethod, request)
			requireCode(t, codes.PermissionDenied, err)
		}
		require.NoError(t, callEcho(ctx, conn, "still works"))
	})
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		ctx := testContext(t)
		var callers errgroup.Group
		for connection := range 4 {
			conn := dial(t, r.address)
			for caller := range 16 {
				callers.Go(func() (err error) {
					for i := 0; i < 30 && err == nil; i++ {
						err = callEcho(ctx, conn, fmt.Sprint(connection, caller, i))
					}
					return err
				})
			}
		}
		require.NoError(t, callers.Wait())
	})
}

func TestStoreAdvertisedByHostName(t *testing.T) {
	backend := startBackend(t, listen(t), nil)
	_, port, err := net.SplitHostPort(backend.ownAddress())
	require.NoError(t, err)
	for _, route := range storeRoutes {
		t.Run(string(route), func(t *testing.T) {
			address, _ := routeToStore(t, route, "localhost:"+port)
			require.NoError(t, callEcho(testContext(t), dial(t, address), "by name"))
		})
	}
}
