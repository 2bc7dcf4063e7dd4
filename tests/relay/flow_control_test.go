package relay

import (
	"cmp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
)

const (
	floodMessageBytes = 64 << 10
	floodMessages     = 1024
	// A relay without flow control would take the whole flood, which is twice this.
	maxBufferedBytes = 32 << 20
	// Setting a window keeps grpc-go from widening it, so what is buffered is the relay's doing.
	fixedWindowBytes = 64 << 10
)

var floodPayload = noise(0, floodMessageBytes)

// A flood sends numbered messages as fast as they are taken.
type flood struct {
	message func(number uint64) []byte
	length  uint64 // In messages: floodMessages.
	sent    atomic.Int64
	read    int64
}

func opaqueMessage(number uint64) []byte { return append(noise(int(number), 8), floodPayload...) }
func floodedRead(number uint64) []byte   { return batchedRead(number, floodPayload) }
func floodedValue(number uint64) []byte  { return batchedValue(number, floodPayload) }

func (f *flood) send(stream interface{ SendMsg(any) error }) error {
	for number := uint64(1); number <= cmp.Or(f.length, floodMessages); number++ {
		if err := stream.SendMsg(f.message(number)); err != nil {
			return err
		}
		f.sent.Add(1)
	}
	return nil
}

// requireStall shows that the flood stops within the bound while other calls on the connection go
// on. Round trips are its clock: a flood that could move would do so during a hundred of them.
func (f *flood) requireStall(t *testing.T, conn *grpc.ClientConn) {
	ctx := testContext(t)
	eventually(t, "the flood to begin", func() bool { return f.sent.Load() > 0 })
	for quietTrips, last := 0, int64(0); quietTrips < 100; quietTrips++ {
		require.NoError(t, callEcho(ctx, conn, "other calls go on"))
		if sent := f.sent.Load(); sent != last {
			quietTrips, last = 0, sent
		}
		require.LessOrEqual(t, (last-f.read)*floodMessageBytes, int64(maxBufferedBytes), "bytes taken that nobody reads")
	}
}

// requireInOrder reads the first floodMessages, which are the whole of a usual flood.
func (f *flood) requireInOrder(t *testing.T, stream receiver) {
	for number := uint64(1); number <= floodMessages; number++ {
		requireMessage(t, stream, f.message(number))
		f.read++
	}
}

func TestClientThatStopsReadingStallsOnlyItsOwnStream(t *testing.T) {
	t.Run("opaque", func(t *testing.T) {
		onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
			flood := &flood{message: opaqueMessage}
			r.handle(testMethod, func(stream grpc.ServerStream) error { return flood.send(stream) })
			conn := dial(t, r.address, grpc.WithInitialWindowSize(fixedWindowBytes))
			stream := open(testContext(t), t, conn, testMethod)
			flood.requireStall(t, conn)
			flood.requireInOrder(t, stream)
			requireCleanEnd(t, stream)
		})
	})
	t.Run("batch", func(t *testing.T) {
		onRoutes(t, storeRoutes, func(t *testing.T, r *rig) {
			flood := &flood{message: floodedValue}
			r.handle(batchMethod, func(stream grpc.ServerStream) error {
				if err := forEachMessage(stream, func([]byte) error { return nil }); err != nil {
					return err
				}
				return flood.send(stream)
			})
			conn := dial(t, r.address, grpc.WithInitialWindowSize(fixedWindowBytes))
			stream := open(testContext(t), t, conn, batchMethod)
			for id := uint64(1); id <= floodMessages; id++ {
				require.NoError(t, stream.SendMsg(batchedRead(id, []byte("key"))))
			}
			require.NoError(t, stream.CloseSend())
			flood.requireStall(t, conn)
			flood.requireInOrder(t, stream)
			requireCleanEnd(t, stream)
		})
	})
}

func TestBackendThatStopsReadingStallsOnlyItsOwnStream(t *testing.T) {
	for _, kind := range []struct {
		name, method string
		message      func(uint64) []byte
		routes       []route
	}{
		{"opaque", testMethod, opaqueMessage, allRoutes},
		{"batch", batchMethod, floodedRead, storeRoutes},
	} {
		t.Run(kind.name, func(t *testing.T) {
			onRoutes(t, kind.routes, func(t *testing.T, r *rig) {
				// The test itself reads the backend's end, when it chooses to.
				backendEnd := make(chan grpc.ServerStream, 1)
				r.handle(kind.method, func(stream grpc.ServerStream) error {
					backendEnd <- stream
					<-stream.Context().Done()
					return nil
				})
				flood, conn := &flood{message: kind.message}, dial(t, r.address)
				go flood.send(open(testContext(t), t, conn, kind.method))
				flood.requireStall(t, conn)
				flood.requireInOrder(t, await(t, backendEnd, "the call"))
			}, grpc.InitialWindowSize(fixedWindowBytes))
		})
	}
}

// Each stalled stream holds a window's worth of bytes, which must not use up the connection's.
func TestManyStalledStreamsDoNotStarveTheConnection(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		conn := dial(t, r.address, grpc.WithInitialWindowSize(fixedWindowBytes))
		for range 32 {
			flood := &flood{message: opaqueMessage}
			r.handle(testMethod, func(stream grpc.ServerStream) error { return flood.send(stream) })
			open(testContext(t), t, conn, testMethod)
			flood.requireStall(t, conn)
		}
	})
}
