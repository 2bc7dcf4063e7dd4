package relay

import (
	"context"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/stub"
)

// A handler serves the calls of one method.
type handler func(grpc.ServerStream) error

// backend is a gRPC server whose methods a test supplies, and which can restart or lose its
// connections while its port stays open.
type backend struct {
	listener net.Listener
	options  []grpc.ServerOption
	pd       *stub.PD // Served too, unless nil.

	mu       sync.Mutex
	handlers map[string]handler
	server   *grpc.Server
	inbox    *inbox
	conns    []*net.TCPConn
}

func startBackend(t *testing.T, listener net.Listener, pd *stub.PD, options ...grpc.ServerOption) *backend {
	b := &backend{listener: listener, pd: pd, handlers: map[string]handler{echoMethod: echo}}
	// TiKV's rule and PD's. A store is pinged after a lost packet, which a busy loopback has too.
	pings := keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}
	if pd != nil {
		pings = keepalive.EnforcementPolicy{MinTime: 5 * time.Second}
	}
	b.options = append([]grpc.ServerOption{
		grpc.ForceServerCodec(stub.Codec{}), grpc.MaxRecvMsgSize(math.MaxInt32), grpc.UnknownServiceHandler(b.dispatch),
		grpc.KeepaliveEnforcementPolicy(pings),
	}, options...)
	b.replaceServer()
	go b.accept()
	t.Cleanup(b.stop)
	return b
}

func (b *backend) ownAddress() string { return b.listener.Addr().String() }

func (b *backend) handle(method string, handler handler) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlers[method] = handler
}

// drain gives new connections to a new server, and returns once the old one has sent GOAWAY and
// finished its calls.
func (b *backend) drain() { b.replaceServer().GracefulStop() }

// cut closes every connection without a word of HTTP/2, by a TCP reset if asked.
func (b *backend) cut(reset bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, conn := range b.conns {
		if reset {
			conn.SetLinger(0)
		}
		conn.Close()
	}
	b.conns = nil
}

// stop closes the connections and refuses new ones.
func (b *backend) stop() {
	b.listener.Close()
	b.cut(false)
	b.mu.Lock()
	server := b.server
	b.mu.Unlock()
	server.Stop()
}

func (b *backend) replaceServer() (old *grpc.Server) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old, b.server = b.server, grpc.NewServer(b.options...)
	b.inbox = &inbox{address: b.listener.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	if b.pd != nil {
		b.pd.Register(b.server)
	}
	go b.server.Serve(b.inbox)
	return old
}

func (b *backend) accept() {
	for {
		conn, err := b.listener.Accept()
		if err != nil {
			return
		}
		b.mu.Lock()
		b.conns = append(b.conns, conn.(*net.TCPConn))
		b.inbox.deliver(conn)
		b.mu.Unlock()
	}
}

func (b *backend) dispatch(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	if method == rawGetMethod && isFromSidecarItself(stream.Context()) {
		return answerProbe(stream)
	}
	b.mu.Lock()
	handler := b.handlers[method]
	b.mu.Unlock()
	if handler == nil {
		return status.Errorf(codes.Unimplemented, "no handler for %s", method)
	}
	return handler(stream)
}

func isFromSidecarItself(ctx context.Context) bool {
	return strings.HasPrefix(strings.Join(metadata.ValueFromIncomingContext(ctx, "user-agent"), ""), "tikv-sidecar/")
}

func answerProbe(stream grpc.ServerStream) error {
	if _, err := receive(stream); err != nil {
		return err
	}
	return stream.SendMsg(&kvrpcpb.RawGetResponse{NotFound: true})
}

// echo sends back each message as it arrives.
func echo(stream grpc.ServerStream) error {
	return forEachMessage(stream, func(message []byte) error { return stream.SendMsg(message) })
}

// forEachMessage visits the messages of a stream until it ends, and returns nil if it ends well.
func forEachMessage(stream receiver, visit func([]byte) error) error {
	for {
		message, err := receive(stream)
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = visit(message)
		}
		if err != nil {
			return err
		}
	}
}

// inbox is the listener of one grpc.Server, which closes it on stopping.
type inbox struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func (i *inbox) deliver(conn net.Conn) {
	select {
	case i.conns <- conn:
	case <-i.closed:
		conn.Close()
	}
}

func (i *inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.closed:
		return nil, net.ErrClosed
	}
}

func (i *inbox) Close() error {
	i.once.Do(func() { close(i.closed) })
	return nil
}

func (i *inbox) Addr() net.Addr { return i.address }

func listenAt(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := ports.Listen(address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// listen uses a reserved port, which nobody else takes if the test closes the listener early.
func listen(t *testing.T) net.Listener {
	t.Helper()
	return listenAt(t, reservePorts(t).Addr(0))
}
