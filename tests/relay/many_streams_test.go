package relay

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
)

const (
	streamLimit = 16_384
	// A wave fills a connection but for one bystander. By default nghttp2 takes 1,000 resets.
	waveCalls, waves = streamLimit - 1, 2
)

func TestClientQueuesPastTheStreamLimit(t *testing.T) {
	r := newRig(t, storeListener).capped(t)
	ctx, conn, calls := testContext(t), dial(t, r.address), r.hang(testMethod, waveCalls)
	last := open(ctx, t, conn, echoMethod)
	requireEcho(t, last, []byte("before"))
	for range waveCalls {
		open(ctx, t, conn, testMethod)
	}
	awaitAll(t, calls.began, waveCalls, "every call to begin")

	queued := callInBackground(ctx, conn, echoMethod, nil)
	for range 100 {
		requireEcho(t, last, []byte("open streams go on"))
	}
	require.Empty(t, queued, "a call went past the limit")
	requireCleanEnd(t, last)
	require.NoError(t, await(t, queued, "the queued call"))
}

// inWaves shows that the connections of both hops outlast the waves, since a stream on them does.
func (r *rig) inWaves(t *testing.T, wave func(conn *grpc.ClientConn)) {
	conn := dial(t, r.address)
	bystander := open(t.Context(), t, conn, echoMethod)
	requireEcho(t, bystander, []byte("before"))
	for range waves {
		wave(conn)
		requireEcho(t, bystander, []byte("after"))
	}
	require.NoError(t, callEcho(testContext(t), conn, "a new call"))
}

func TestTensOfThousandsOfCancellationsAtOnce(t *testing.T) {
	for name, backendLimit := range map[string]int{"all at the store": streamLimit, "most queued as for TiKV": 1024} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, storeListener, grpc.MaxConcurrentStreams(uint32(backendLimit))).capped(t)
			r.inWaves(t, func(conn *grpc.ClientConn) {
				calls := r.hang(testMethod, waves*waveCalls)
				ctx, cancel := context.WithCancel(testContext(t))
				for range waveCalls {
					open(ctx, t, conn, testMethod)
				}
				awaitAll(t, calls.began, backendLimit-1, "the calls to begin")
				cancel()
				awaitAll(t, calls.ended, backendLimit-1, "the calls to end at the backend")
			})
		})
	}
}

// A server resets each call that it ends while the client may still send.
func TestTensOfThousandsOfResetsByTheStore(t *testing.T) {
	r := newRig(t, storeListener).capped(t)
	r.handle(testMethod, func(grpc.ServerStream) error { return context.Canceled })
	r.inWaves(t, func(conn *grpc.ClientConn) {
		ctx, streams := testContext(t), make([]grpc.ClientStream, waveCalls)
		for i := range streams {
			streams[i] = open(ctx, t, conn, testMethod)
		}
		for _, stream := range streams {
			_, err := receive(stream)
			requireCode(t, codes.Canceled, err)
		}
		require.NoError(t, ctx.Err())
	})
}
