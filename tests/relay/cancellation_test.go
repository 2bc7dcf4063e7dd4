package relay

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
)

// hangingCalls serves a method by waiting until each call is abandoned.
type hangingCalls struct{ began, ended chan struct{} }

func (r *rig) hang(method string, calls int) hangingCalls {
	h := hangingCalls{make(chan struct{}, calls), make(chan struct{}, calls)}
	r.handle(method, func(stream grpc.ServerStream) error {
		h.began <- struct{}{}
		<-stream.Context().Done()
		h.ended <- struct{}{}
		return stream.Context().Err()
	})
	return h
}

// callInBackground makes a unary call and delivers its outcome.
func callInBackground(ctx context.Context, conn *grpc.ClientConn, method string, request []byte) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := call(ctx, conn, method, request)
		outcome <- err
	}()
	return outcome
}

func TestDeadlineReachesTheBackend(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		conn, deadlines := dial(t, r.address), make(chan time.Time, 1)
		for _, method := range []string{testMethod, rawGetMethod} {
			r.handle(method, func(stream grpc.ServerStream) error {
				deadline, _ := stream.Context().Deadline()
				deadlines <- deadline
				return stream.SendMsg([]byte{})
			})
			_, err := call(testContext(t), conn, method, marshal(rawGet()))
			require.NoError(t, err)
			require.Zero(t, await(t, deadlines, "the call"), "%s was given a deadline", method)

			deadline := time.Now().Add(10 * time.Hour)
			ctx, cancel := context.WithDeadline(testContext(t), deadline)
			_, err = call(ctx, conn, method, marshal(rawGet()))
			cancel()
			require.NoError(t, err)
			require.WithinDuration(t, deadline, await(t, deadlines, "the call"), 2*patience, method)
		}
	})
}

func TestExpiredCallLeavesTheConnectionUsable(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		r.hang(testMethod, 1)
		conn := dial(t, r.address)
		bystander := open(testContext(t), t, conn, echoMethod)
		requireEcho(t, bystander, []byte("before"))

		ctx, cancel := context.WithTimeout(testContext(t), 50*time.Millisecond)
		defer cancel()
		_, err := call(ctx, conn, testMethod, nil)
		requireCode(t, codes.DeadlineExceeded, err)
		requireEcho(t, bystander, []byte("after"))
	})
}

func TestCancellationReachesTheBackend(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		conn := dial(t, r.address)
		for method, request := range map[string][]byte{
			testMethod: nil, rawGetMethod: marshal(rawGet()), batchMethod: batchedRead(1, []byte("key")),
		} {
			calls := r.hang(method, 1)
			ctx, cancel := context.WithCancel(testContext(t))
			outcome := callInBackground(ctx, conn, method, request)
			await(t, calls.began, method+" to begin")
			cancel()
			requireCode(t, codes.Canceled, await(t, outcome, method+" to return"))
			await(t, calls.ended, method+" to end at the backend")
		}
	})
}

func TestLosingTheClientEndsItsCallsAtTheBackend(t *testing.T) {
	onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
		calls := r.hang(testMethod, 1)
		client := dialFrames(t, r.address)
		client.startCall(1, testMethod)
		await(t, calls.began, "the call to begin")
		client.conn.Close()
		await(t, calls.ended, "the call to end at the backend")
	})
}
