package ports

import (
	"net"
	"sync/atomic"
	"syscall"
)

// Listen opens a listener whose port is free, and refuses connections, as soon as Close returns.
//
// One from net.Listen is not: a child that another test is starting holds a copy of every
// descriptor until its exec, and a socket listens until its last copy is closed.
func Listen(addr string) (net.Listener, error) {
	socket, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	return &listener{TCPListener: socket.(*net.TCPListener)}, nil
}

type listener struct {
	*net.TCPListener
	closed atomic.Bool
}

// Accept implements net.Listener.
func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err != nil && l.closed.Load() {
		return nil, net.ErrClosed // The shutdown shows as EINVAL.
	}
	return conn, err
}

// Close implements net.Listener. A shutdown acts on the socket, and thus on every copy.
func (l *listener) Close() error {
	l.closed.Store(true)
	if raw, err := l.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) { syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	return l.TCPListener.Close()
}
