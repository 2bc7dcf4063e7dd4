package link

import (
	"bufio"
	"net"
)

// SplitByProtocol shares one port between HTTP/2 and HTTP/1.1 by each connection's first bytes,
// as PD does. Both listeners end with the given one.
func SplitByProtocol(listener net.Listener) (http2, http1 net.Listener) {
	ended := make(chan struct{})
	forHTTP2 := &branch{Listener: listener, conns: make(chan net.Conn), ended: ended}
	forHTTP1 := &branch{Listener: listener, conns: make(chan net.Conn), ended: ended}
	route := func(socket net.Conn) {
		const prefaceStart = "PRI "
		c := &peekedConn{Conn: socket, reader: bufio.NewReader(socket)}
		start, err := c.reader.Peek(len(prefaceStart))
		switch {
		case err != nil:
			c.Close()
		case string(start) == prefaceStart:
			forHTTP2.offer(c)
		default:
			forHTTP1.offer(c)
		}
	}
	go func() {
		defer close(ended)
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go route(socket)
		}
	}()
	return forHTTP2, forHTTP1
}

type branch struct {
	net.Listener
	conns chan net.Conn
	ended <-chan struct{}
}

func (b *branch) offer(c net.Conn) {
	select {
	case b.conns <- c:
	case <-b.ended:
		c.Close()
	}
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case c := <-b.conns:
		return c, nil
	case <-b.ended:
		return nil, net.ErrClosed
	}
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c *peekedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }
