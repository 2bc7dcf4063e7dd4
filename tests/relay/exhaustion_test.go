package relay

import (
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"tikv-sidecar/tests/stub"
)

// abort leaves no TIME_WAIT behind, so that the ephemeral port is free for other tests at once.
func abort(conn net.Conn) {
	conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

func TestConnectionsPastTheLimitAreClosed(t *testing.T) {
	const limit = 16_384
	var descriptors syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors))
	if descriptors.Cur < limit+2000 {
		t.Skipf("a process may open only %d files", descriptors.Cur)
	}
	r := newRig(t, storeListener)
	require.NoError(t, r.sidecar.CapMemory(4*memoryCap))
	bystander := open(t.Context(), t, dial(t, r.address), echoMethod)
	requireEcho(t, bystander, []byte("before"))
	eventually(t, "the lookup's connection to close", func() bool { return metric(t, r.sidecar, "client_connections") == 1 })

	listeners, idle := []string{r.address, r.sidecar.Addr}, make([]net.Conn, limit-1)
	for i := range idle {
		idle[i] = dialFrames(t, listeners[i%2]).conn
	}
	for _, address := range listeners {
		requireClosedByPeer(t, dialTCP(t, address))
	}
	awaitLog(t, r.sidecar, fmt.Sprint("refused a connection: at the limit of ", limit))
	requireEcho(t, bystander, []byte("at the limit"))

	for _, conn := range idle {
		abort(conn)
	}
	eventually(t, "the connections to close", func() bool { return metric(t, r.sidecar, "client_connections") == 1 })
	require.NoError(t, callEcho(testContext(t), dial(t, r.address), "a newcomer"))
}

func (r *rig) awaitRecovery(t *testing.T) {
	eventually(t, "calls to work again", func() bool {
		conn := dial(t, r.address)
		defer conn.Close()
		return callEcho(testContext(t), conn, "after") == nil
	})
}

func TestOutOfDescriptorsNewConnectionsWait(t *testing.T) {
	const spare = 16
	r := newRig(t, storeListener).capped(t)
	ctx, established := testContext(t), dial(t, r.address)
	require.NoError(t, callEcho(ctx, established, "before"))
	inUse, err := r.sidecar.OpenDescriptors()
	require.NoError(t, err)
	require.NoError(t, r.sidecar.CapDescriptors((inUse+spare)*4/3))

	var idle []net.Conn
	for range 4 * spare {
		idle = append(idle, dialTCP(t, r.address))
	}
	awaitLog(t, r.sidecar, "cannot accept a connection: Too many open files")
	waiting := callInBackground(ctx, dial(t, r.address), echoMethod, nil)
	for range 100 {
		require.NoError(t, callEcho(ctx, established, "open connections go on"))
	}
	require.Empty(t, waiting)
	require.Equal(t, 1, metric(t, r.sidecar, "store_state", "state", "healthy"), "the admin address has descriptors left")

	for _, conn := range idle {
		abort(conn)
	}
	// It may be accepted before there is a descriptor for its upstream.
	if err := await(t, waiting, "the call that waited"); err != nil {
		requireCode(t, codes.Unavailable, err)
	}
	r.awaitRecovery(t)
}

func TestOutOfDescriptorsACallThatNeedsOneFailsWithTheCause(t *testing.T) {
	r := newRig(t, storeListener).capped(t)
	r.handle(batchMethod, answerKeysAsValues)
	ctx, established := testContext(t), dial(t, r.address)
	bystander := open(ctx, t, established, batchMethod)
	requireBatchedRead(t, bystander, 1)
	client := dialFrames(t, r.address)
	unary := dialFrames(t, r.address)
	require.NoError(t, r.sidecar.CapDescriptors(0))

	unary.startCall(1, rawGetMethod)
	require.NoError(t, unary.WriteData(1, true, framed(0, rawGetExchange(nil).request)))
	_, ofRead := unary.finishCall(1)
	require.Contains(t, ofRead["grpc-message"], "the limit is 0 file descriptors")
	client.startCall(1, echoMethod)
	_, trailers := client.finishCall(1)
	require.Equal(t, fmt.Sprint(int(codes.Unavailable)), trailers["grpc-status"])
	require.Contains(t, trailers["grpc-message"], "Too many open files (the limit is 0 file descriptors")
	// These give the sidecar time to blame the store. A served read would clear it of suspicion.
	for range 1000 {
		require.NoError(t, callEcho(ctx, established, "open connections go on"))
	}
	requireBatchedRead(t, bystander, 2)

	require.NoError(t, r.sidecar.CapDescriptors(1024))
	r.awaitRecovery(t)
	require.Empty(t, r.sidecar.StateChanges())
}

func TestOutOfStorePortsOnlyTheStoreWithoutOneFails(t *testing.T) {
	ports := reservePorts(t)
	squatter := listenAt(t, ports.Addr(1))
	portRange := fmt.Sprintf("%d-%d", ports.Port(0), ports.Port(1))
	first, second := startBackend(t, listen(t), nil), startBackend(t, listen(t), nil)
	sidecar := startSidecar(t, startPD(t, first.ownAddress(), second.ownAddress()), "--store-ports", portRange)

	require.NoError(t, callEcho(testContext(t), dial(t, listenerOf(t, sidecar, 1)), "the store with a port"))
	_, err := stub.LookUpStore(testContext(t), sidecar.Addr, 2)
	requireCode(t, codes.Unavailable, err)
	require.ErrorContains(t, err, "--store-ports "+portRange)
	awaitLog(t, sidecar, "--store-ports "+portRange)

	squatter.Close()
	require.NoError(t, callEcho(testContext(t), dial(t, listenerOf(t, sidecar, 2)), "the port that came free"))
}
