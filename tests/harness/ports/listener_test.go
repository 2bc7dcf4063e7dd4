package ports

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPortIsFreeAfterCloseWhileACopyOfTheSocketIsOpen(t *testing.T) {
	block, err := Reserve()
	require.NoError(t, err)
	defer block.Release()
	first, err := Listen(block.Addr(0))
	require.NoError(t, err)
	inherited, err := first.(*listener).File()
	require.NoError(t, err)
	defer inherited.Close()

	require.NoError(t, first.Close())

	_, err = net.Dial("tcp", block.Addr(0))
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	second, err := Listen(block.Addr(0))
	require.NoError(t, err)
	second.Close()
}
