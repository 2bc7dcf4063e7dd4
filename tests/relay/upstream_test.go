package relay

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"

	"tikv-sidecar/tests/stub"
)

func TestStreamOutlivesTheBackendsGoAway(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.handle(testMethod, tellRemoteAddress)
		ctx, conn := testContext(t), dial(t, r.address)
		upstreamConnection := func() string {
			address, err := call(ctx, conn, testMethod, nil)
			require.NoError(t, err)
			return string(address)
		}
		stream := open(ctx, t, conn, echoMethod)
		requireEcho(t, stream, []byte("before"))
		first := upstreamConnection()

		drained := make(chan struct{})
		go func() {
			r.drain()
			close(drained)
		}()
		eventually(t, "new calls to move to a new connection", func() bool { return upstreamConnection() != first })
		requireEcho(t, stream, []byte("after"))
		requireCleanEnd(t, stream)
		await(t, drained, "the old connection to close")
	})
}

func tellRemoteAddress(stream grpc.ServerStream) error {
	remote, _ := peer.FromContext(stream.Context())
	return forEachMessage(stream, func([]byte) error { return stream.SendMsg([]byte(remote.Addr.String())) })
}

func TestGracefulRestartsFailNoCallAndRepeatNone(t *testing.T) {
	const restarts, callers, callsBetweenRestarts = 5, 16, 200
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		var served, answered atomic.Int64
		r.handle(echoMethod, func(stream grpc.ServerStream) error {
			served.Add(1)
			return echo(stream)
		})
		conn := dial(t, r.address)
		var done atomic.Bool
		group, ctx := errgroup.WithContext(testContext(t))
		for caller := range callers {
			group.Go(func() error {
				for !done.Load() {
					if err := callEcho(ctx, conn, fmt.Sprint("caller ", caller)); err != nil {
						return err
					}
					answered.Add(1)
				}
				return nil
			})
		}
		for range restarts {
			goal := answered.Load() + callsBetweenRestarts
			eventually(t, "more calls", func() bool { return answered.Load() >= goal || ctx.Err() != nil })
			r.drain()
		}
		done.Store(true)
		require.NoError(t, group.Wait())
		require.Equal(t, answered.Load(), served.Load())
	})
}

// CANCELLED would make client-go close all its connections to the store, and anything else would
// hide from it that a write is in doubt.
func TestLostBackendIsUnavailable(t *testing.T) {
	for name, reset := range map[string]bool{"closed": false, "reset": true} {
		t.Run(name, func(t *testing.T) {
			onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
				ctx, conn := testContext(t), dial(t, r.address)
				answering := open(ctx, t, conn, echoMethod)
				requireEcho(t, answering, []byte("before"))
				opaque, write := r.hang(testMethod, 1), r.hang(rawPutMethod, 1)
				opaqueOutcome := callInBackground(ctx, conn, testMethod, nil)
				writeOutcome := callInBackground(ctx, conn, rawPutMethod, marshal(rawPut([]byte("value"))))
				await(t, opaque.began, "the opaque call to begin")
				await(t, write.began, "the write to begin")

				r.cut(reset)
				_, err := receive(answering)
				requireCode(t, codes.Unavailable, err)
				requireCode(t, codes.Unavailable, await(t, opaqueOutcome, "the opaque call to fail"))
				requireCode(t, codes.Unavailable, await(t, writeOutcome, "the write to fail"))
				eventually(t, "calls to work again", func() bool { return callEcho(ctx, conn, "after") == nil })
				require.Empty(t, write.began, "the write was sent again")
			})
		})
	}
}

func TestRefusingBackendIsUnavailable(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.stop()
		requireCode(t, codes.Unavailable, callEcho(testContext(t), dial(t, r.address), "anyone?"))
	})
}

func TestCallsQueueForTheBackendsStreamLimit(t *testing.T) {
	const limit, callers = 4, 64
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		var began atomic.Int64
		release := make(chan struct{})
		r.handle(echoMethod, func(stream grpc.ServerStream) error {
			began.Add(1)
			select {
			case <-release:
			case <-stream.Context().Done():
			}
			return echo(stream)
		})
		conn := dial(t, r.address)
		group, ctx := errgroup.WithContext(testContext(t))
		for caller := range callers {
			group.Go(func() error { return callEcho(ctx, conn, fmt.Sprint("caller ", caller)) })
		}
		eventually(t, "the limit to be reached", func() bool { return began.Load() >= limit || ctx.Err() != nil })
		close(release)
		require.NoError(t, group.Wait())
		require.EqualValues(t, callers, began.Load())
	}, grpc.MaxConcurrentStreams(limit))
}

func TestQueuedCallLeavesABackendThatGoesAway(t *testing.T) {
	onRoutes(t, storeRoutes, func(t *testing.T, r *rig) {
		ctx, conn := testContext(t), dial(t, r.address)
		endless := open(ctx, t, conn, echoMethod)
		requireEcho(t, endless, []byte("takes the only slot"))
		if r.route == direct { // The client itself queues, inside open.
			go r.drain()
			require.NoError(t, callEcho(ctx, conn, "queued"))
			return
		}
		queued := open(ctx, t, conn, echoMethod)
		requireEcho(t, endless, []byte("arrives after the queued call"))
		go r.drain()
		requireEcho(t, queued, []byte("queued"))
		requireEcho(t, endless, []byte("goes on"))
	}, grpc.MaxConcurrentStreams(1))
}

// laggingListener serves each connection only once the next has arrived, so no attempt succeeds that
// is given up before the next begins.
type laggingListener struct {
	net.Listener
	waiting net.Conn
}

func (l *laggingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn, l.waiting = l.waiting, conn; conn != nil {
			return conn, nil
		}
	}
}

// A name server that is down is enough to make every connection take 5 s.
func TestPDIsReachedThoughConnectingOutlastsACall(t *testing.T) {
	listener := &laggingListener{Listener: listen(t)}
	address := listener.Addr().String()
	t.Cleanup(stub.NewPD(address).Serve(listener))
	require.NoError(t, launchSidecar(t, address).WaitReady())
}
