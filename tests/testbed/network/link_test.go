package network

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	Isolate()
	os.Exit(m.Run())
}

// echoBehind returns the address across the link of a server that echoes.
func echoBehind(t *testing.T, link *Link) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go io.Copy(conn, conn)
		}
	}()
	return fmt.Sprint(link.Host, ":", listener.Addr().(*net.TCPAddr).Port)
}

func TestFaultsStrikeOneServersConnections(t *testing.T) {
	link, err := ConnectToSelf()
	require.NoError(t, err)
	defer func() { require.NoError(t, link.Close()) }()
	if link.Usable() != nil {
		t.Skip(link.Usable())
	}
	dial := func(addr string) net.Conn {
		conn, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	echo := func(conn net.Conn, patience time.Duration) error {
		conn.SetDeadline(time.Now().Add(patience))
		_, unwritten := conn.Write([]byte{1})
		_, unread := conn.Read(make([]byte, 1))
		return errors.Join(unwritten, unread)
	}
	const long, brief = time.Minute, 100 * time.Millisecond
	ill, sound := echoBehind(t, link), echoBehind(t, link)
	toIll, toSound := dial(ill), dial(sound)

	link.Set(ill, Cut)
	require.ErrorIs(t, echo(toIll, brief), os.ErrDeadlineExceeded)
	require.NoError(t, echo(toSound, long))
	link.Set(ill, Condition{})
	require.NoError(t, echo(toIll, long))

	idle := dial(ill)
	link.Forget(ill)
	require.ErrorIs(t, echo(idle, brief), os.ErrDeadlineExceeded)
	require.NoError(t, echo(dial(ill), long))
	require.NoError(t, echo(toSound, long))
}
