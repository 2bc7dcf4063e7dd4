package relay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"tikv-sidecar/tests/stub"
)

const bufferLimit = 16 << 20

func newLimitedRig(t *testing.T) *rig { return newRigWithMaxBuffered(t, bufferLimit).capped(t) }

func newRigWithMaxBuffered(t *testing.T, bytes int) *rig {
	r := &rig{backend: startBackend(t, listen(t), nil), route: storeListener}
	r.sidecar = startSidecar(t, startPD(t, r.ownAddress()), "--max-buffered", fmt.Sprint(bytes))
	r.address = listenerOf(t, r.sidecar, stub.LeaderStoreID)
	return r
}

func TestClientsThatStopReadingAreEndedAtMaxBuffered(t *testing.T) {
	// Without the limit each stream would hold over 1 MiB. With it, only a light one is spared.
	const streams, lightStreamBytes = 96, 128 << 10
	r := newLimitedRig(t)
	ended := make(chan byte, streams)
	r.handle(testMethod, func(stream grpc.ServerStream) error {
		index, err := receive(stream)
		if err == nil {
			err = (&flood{message: opaqueMessage}).send(stream)
			ended <- index[0]
		}
		return err
	})
	ctx, stalled := testContext(t), dial(t, r.address, grpc.WithInitialWindowSize(fixedWindowBytes))
	var unread [streams]grpc.ClientStream
	for index := range unread {
		unread[index] = open(ctx, t, stalled, testMethod)
		require.NoError(t, unread[index].SendMsg([]byte{byte(index)}))
	}

	bystander, peak := dial(t, r.address), 0
	eventually(t, "most of the streams to be ended", func() bool {
		require.NoError(t, callEcho(ctx, bystander, "small calls go on"))
		peak = max(peak, metric(t, r.sidecar, "buffered_bytes"))
		require.LessOrEqual(t, peak, bufferLimit+streams*lightStreamBytes)
		return len(ended) >= streams*2/3 && peak > bufferLimit/4
	})
	for range len(ended) {
		err := forEachMessage(unread[<-ended], func([]byte) error { return nil })
		requireCode(t, codes.ResourceExhausted, err)
	}
	// Such a stream is reset, since a status would wait behind what is not read. The log has the cause.
	awaitLog(t, r.sidecar, "max-buffered")

	stalled.Close()
	eventually(t, "the buffers to be freed", func() bool { return metric(t, r.sidecar, "buffered_bytes") < 1<<20 })
	r.requireIntact(t, batchExchange(noise(0, bufferLimit/8)))
}

func TestMessageThatWouldPassMaxBufferedIsRefusedWithTheCause(t *testing.T) {
	r, huge := newLimitedRig(t), noise(0, 2*bufferLimit)
	r.withBystander(t, func() {
		_, err := call(testContext(t), dial(t, r.address), rawPutMethod, marshal(rawPut(huge)))
		requireCode(t, codes.ResourceExhausted, err)
		require.ErrorContains(t, err, "max-buffered")
	})
	r.requireIntact(t, rawPutExchange(noise(0, bufferLimit/8)))
}

// Only what waits counts, so a message that is not inspected may be of any size.
func TestOpaqueMessageMayBeLargerThanMaxBuffered(t *testing.T) {
	huge := noise(0, 2*bufferLimit)
	newLimitedRig(t).requireIntact(t, exchange{testMethod, huge, huge})
}

func TestLargeHeadersCountTowardsMaxBuffered(t *testing.T) {
	const headerBytes = 200 << 10
	r := newLimitedRig(t)
	conn := dial(t, r.address)
	quarter := strings.Repeat("x", headerBytes/4)
	ctx := metadata.NewOutgoingContext(testContext(t), metadata.MD{"padding": {quarter, quarter, quarter, quarter}})
	var held []grpc.ClientStream
	var err error
	for err == nil {
		require.Less(t, len(held), 2*bufferLimit/headerBytes)
		stream := open(ctx, t, conn, echoMethod)
		stream.SendMsg([]byte("hello"))
		if _, err = receive(stream); err == nil {
			held = append(held, stream)
		}
	}
	requireCode(t, codes.ResourceExhausted, err)
	require.Greater(t, len(held), bufferLimit/headerBytes/2)
	awaitLog(t, r.sidecar, "max-buffered")
	require.NoError(t, callEcho(testContext(t), conn, "small calls go on"))

	for _, stream := range held {
		requireCleanEnd(t, stream)
	}
	require.NoError(t, callEcho(ctx, conn, "there is room again"))
}

// Each call is refused at once, for naming no store, and the refusal outlives its cancellation.
func TestClientThatCancelsAndNeverReadsIsDisconnected(t *testing.T) {
	const limit, perWave = 131_072, 4096
	r := newLimitedRig(t)
	r.withBystander(t, func() {
		client := dialFrames(t, r.address)
		var err error
		for first := uint32(1); err == nil && first < 2*8*limit; first += 2 * perWave {
			for id := first; id < first+2*perWave; id += 2 {
				client.writeFields(id, false, ":method", "POST", ":scheme", "http", ":path", testMethod, ":authority", "store",
					"content-type", "application/grpc", "tikv-forwarded-host", fmt.Sprint("store-", id, ".invalid:1"))
			}
			for id := first; id < first+2*perWave; id += 2 {
				err = client.WriteRSTStream(id, http2.ErrCodeCancel)
			}
		}
		require.Error(t, err)
		awaitLog(t, r.sidecar, fmt.Sprintf("over the limit of %d unread frames", limit))
	})
}
