// Package link is the network between the simulated servers and their callers: sockets that can
// be silenced, reset and traced to their owner.
package link

import (
	"net"
	"sync"
)

// Listener is a TCP listener that keeps control of the connections that it has accepted.
type Listener struct {
	net.Listener
	onAccept func(net.Conn)

	mu          sync.Mutex
	conns       map[*conn]struct{}
	silenceEnds chan struct{} // Nil unless silent.
}

// Listen opens a listener, which calls onAccept for each connection before serving it.
func Listen(addr string, onAccept func(net.Conn)) (*Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Listener{Listener: listener, onAccept: onAccept, conns: map[*conn]struct{}{}}, nil
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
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

// ResetConnections ends every connection with a TCP reset.
func (l *Listener) ResetConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		c.Conn.(*net.TCPConn).SetLinger(0)
		c.Conn.Close()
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
	closed    chan struct{}
	closeOnce sync.Once
}

func (c *conn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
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
	return c.Conn.Write(data)
}

// Close is put off during a silence, or the server's own keepalive would break it.
func (c *conn) Close() error {
	c.closeOnce.Do(func() {
		close(c.closed)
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
