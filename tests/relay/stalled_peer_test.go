package relay

import (
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/stub"
)

func gibibyteFlood() *flood {
	return &flood{message: opaqueMessage, length: (1 << 30) / floodMessageBytes}
}

func TestUnreadGibibyteWaitsAtTheStore(t *testing.T) {
	r, flood := newRig(t, storeListener).capped(t), gibibyteFlood()
	r.handle(testMethod, func(stream grpc.ServerStream) error { return flood.send(stream) })
	conn := dial(t, r.address, grpc.WithInitialWindowSize(1<<20))
	stream := open(testContext(t), t, conn, testMethod)
	r.withBystander(t, func() { flood.requireStall(t, conn) })
	flood.requireInOrder(t, stream)
	flood.requireStall(t, conn)
}

// openWindowsWide leaves only TCP to hold the other end back.
func (c frameConn) openWindowsWide() {
	const firstWindowBytes = 1<<16 - 1
	c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: math.MaxInt32})
	c.WriteWindowUpdate(0, math.MaxInt32-firstWindowBytes)
}

func TestClientThatStopsReadingItsSocketStallsOnlyItself(t *testing.T) {
	onRoutes(t, sidecarRoutes, func(t *testing.T, r *rig) {
		flood := gibibyteFlood()
		r.capped(t).handle(testMethod, func(stream grpc.ServerStream) error { return flood.send(stream) })
		client := dialFrames(t, r.address)
		client.openWindowsWide()
		client.startCall(1, testMethod)
		flood.requireStall(t, dial(t, r.address))

		for stalledAt := flood.sent.Load(); flood.sent.Load() == stalledAt; {
			awaitFrame[*http2.DataFrame](client)
		}
	})
}

func TestStoreThatStopsReadingItsSocketStallsOnlyItsCallers(t *testing.T) {
	stalled, sound := listen(t), startBackend(t, listen(t), nil)
	sidecar := startSidecar(t, startPD(t, stalled.Addr().String(), sound.ownAddress()))
	require.NoError(t, sidecar.CapMemory(memoryCap))
	ctx, flood := testContext(t), gibibyteFlood()
	go func() {
		for { // A probe may connect before the flood does.
			conn, err := stalled.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
			newFrameConn(conn).openWindowsWide()
		}
	}()
	go flood.send(open(ctx, t, dial(t, listenerOf(t, sidecar, stub.LeaderStoreID)), testMethod))
	flood.requireStall(t, dial(t, listenerOf(t, sidecar, 2)))
}
