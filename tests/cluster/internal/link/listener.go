// Package link is the network between the simulated servers and their callers: sockets that can
// be silenced, reset, misdirected and traced to their owner.
package link

import (
	"cmp"
	"net"
	"sync"
	"sync/atomic"

	"tikv-sidecar/tests/harness/ports"
)

// Listener is a TCP listener that keeps control of the connections that it has accepted.
type Listener struct {
	net.Listener
	onAccept  func(net.Conn)
	arrivals  chan net.Conn
	standIn   atomic.Pointer[Listener]
	closed    chan struct{}
	closeOnce sync.Once

	mu          sync.Mutex
	conns       map[*conn]struct{}
	silenceEnds chan struct{} // Nil unless silent.
}

// Listen opens a listener, which calls onAccept for each connection before serving it.
func Listen(addr string, onAccept func(net.Conn)) (*Listener, error) {
	listener, err := ports.Listen(addr)
	if err != nil {
		return nil, err
	}
	l := &Listener{
		Listener: listener, onAccept: onAccept,
		arrivals: make(chan net.Conn), closed: make(chan struct{}), conns: map[*conn]struct{}{},
	}
	go l.distribute()
	return l, nil
}

func (l *Listener) distribute() {
	defer l.Close()
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return
		}
		receiver := cmp.Or(l.standIn.Load(), l)
		select {
		case receiver.arrivals <- socket:
		case <-receiver.closed:
			socket.Close()
		}
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	var socket net.Conn
	select {
	case socket = <-l.arrivals:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	l.onAccept(socket)
	c := &conn{Conn: socket, listener: l, closed: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[c] = struct{}{}
	return c, nil
}

// SetSilent stops or resumes all traffic. A silent listener still accepts connections, but no byte
// and no close passes in either direction, on old connections or new, until the silence ends.
func (l *Listener) SetSilent(silent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if silent && l.silenceEnds == nil {
		l.silenceEnds = make(chan struct{})
	} else if !silent && l.silenceEnds != nil {
		close(l.silenceEnds)
		l.silenceEnds = nil
	}
}

// SwapWith resets the connections of two listeners, and gives each the other's new ones until undo
// is called. Connections that are made meanwhile stay where they went.
func (l *Listener) SwapWith(other *Listener) (undo func()) {
	l.standIn.Store(other)
	other.standIn.Store(l)
	l.ResetConnections()
	other.ResetConnections()
	return func() {
		l.standIn.Store(nil)
		other.standIn.Store(nil)
	}
}

// StrandConnections silences the open connections for good. New ones work.
func (l *Listener) StrandConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		c.stranded.Store(true)
	}
}

// ExpireConnections does what a NAT does to idle connections: nothing more comes from them, and the
// next byte that is sent on one brings a reset. New ones work.
func (l *Listener) ExpireConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		c.expired.Store(true)
	}
}

// ResetConnections ends every connection with a TCP reset.
func (l *Listener) ResetConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		c.reset()
	}
}

// Kill does what the death of the process would: it refuses new connections and resets the rest.
func (l *Listener) Kill() {
	l.Close()
	l.ResetConnections()
	l.SetSilent(false)
}

func (l *Listener) silence() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.silenceEnds
}

type conn struct {
	net.Conn
	listener  *Listener
	stranded  atomic.Bool
	expired   atomic.Bool
	closed    chan struct{}
	closeOnce sync.Once
}

func (c *conn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if c.expired.Load() {
		c.reset()
		return 0, net.ErrClosed
	}
	// The wait comes second, because a silence usually starts during the blocking read.
	if !c.outlastSilence() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(data []byte) (int, error) {
	if !c.outlastSilence() {
		return 0, net.ErrClosed
	}
	if c.expired.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *conn) reset() {
	c.Conn.(*net.TCPConn).SetLinger(0)
	c.Conn.Close()
}

// Close is put off during a silence, or the server's own keepalive would break it.
func (c *conn) Close() error {
	c.closeOnce.Do(func() {
		close(c.closed)
		if c.stranded.Load() {
			return // The socket lasts until the listener is killed.
		}
		if ends := c.listener.silence(); ends != nil {
			go func() {
				<-ends
				c.closeSocket()
			}()
			return
		}
		c.closeSocket()
	})
	return nil
}

func (c *conn) closeSocket() {
	c.Conn.Close()
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	delete(c.listener.conns, c)
}

// outlastSilence waits for a silence to end. It reports false if the connection is closed first.
func (c *conn) outlastSilence() bool {
	if c.stranded.Load() {
		<-c.closed
		return false
	}
	ends := c.listener.silence()
	if ends == nil {
		return true
	}
	select {
	case <-ends:
		return true
	case <-c.closed:
		return false
	}
}
