package main

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/tikv/client-go/v2/txnkv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"tikv-sidecar/tests/stub"
)

// clientWindowBytes is what client-go sets, for streams and connections alike.
const clientWindowBytes = 128 << 20

// clientConnections is how many client-go opens to each store.
const clientConnections = 4

// An operation sends one message, waits for its answer and checks it.
type operation func() error

// A callerFactory prepares one of a session's callers.
type callerFactory func(s *session, caller int) (operation, error)

// A workload is callers that each repeat an operation without a pause.
type workload struct {
	layout      layout
	tls         bool
	paced       bool                 // The store sets the pace, so the time that an operation takes is no latency.
	prepare     func(*session) error // If set, it runs before the callers are made.
	callers     int
	connections int // To each server, if not client-go's number.
	newCaller   callerFactory
}

func (w workload) overTLS() workload {
	w.tls = true
	return w
}

// A session is a workload's callers and their connections, on one path.
type session struct {
	*entrance
	ctx         context.Context
	cancel      context.CancelFunc
	connections int
	conns       map[connKey]*grpc.ClientConn
	client      *txnkv.Client
	closers     []io.Closer
	callers     []operation
}

type connKey struct {
	address string
	slot    int
}

// openSession takes the workload's own number of connections if it is given zero.
func openSession(ctx context.Context, w workload, to *entrance, connections int) (_ *session, err error) {
	connections = cmp.Or(connections, w.connections, clientConnections)
	s := &session{entrance: to, connections: connections, conns: map[connKey]*grpc.ClientConn{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	defer s.giveUpAfter(4 * patience).Stop()
	if w.prepare != nil {
		err = w.prepare(s)
	}
	s.callers = make([]operation, w.callers)
	for i := 0; i < w.callers && err == nil; i++ {
		s.callers[i], err = w.newCaller(s, i)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// giveUpAfter is a timer rather than a deadline, which would be sent along: client-go's streams have
// none.
func (s *session) giveUpAfter(limit time.Duration) *time.Timer {
	return time.AfterFunc(limit, s.cancel)
}

// dial returns the same connection to all who name the same address and slot.
func (s *session) dial(address string, slot int) (*grpc.ClientConn, error) {
	key := connKey{address, slot}
	if conn := s.conns[key]; conn != nil {
		return conn, nil
	}
	options := []grpc.DialOption{grpc.WithInitialWindowSize(clientWindowBytes), grpc.WithInitialConnWindowSize(clientWindowBytes)}
	if s.tls != nil {
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(s.tls)))
	}
	conn, err := stub.Dial(address, options...)
	if err == nil {
		s.conns[key], s.closers = conn, append(s.closers, conn)
	}
	return conn, err
}

func (s *session) close() {
	for _, closer := range s.closers {
		closer.Close()
	}
	s.cancel()
}
