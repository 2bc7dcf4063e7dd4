package link

import (
	"net"
	"os"
	"strconv"
	"syscall"
)

// DialledByThisProcess reports whether the far end of an accepted loopback connection is one of
// this process's own sockets. It asks the kernel, so no header or user-agent can fool it.
func DialledByThisProcess(accepted net.Conn) bool {
	near, far := accepted.LocalAddr().(*net.TCPAddr).Port, accepted.RemoteAddr().(*net.TCPAddr).Port
	descriptors, _ := os.ReadDir("/proc/self/fd")
	for _, descriptor := range descriptors {
		fd, _ := strconv.Atoi(descriptor.Name())
		if port(syscall.Getsockname(fd)) == far && port(syscall.Getpeername(fd)) == near {
			return true
		}
	}
	return false
}

func port(addr syscall.Sockaddr, err error) int {
	if inet, ok := addr.(*syscall.SockaddrInet4); ok && err == nil {
		return inet.Port
	}
	return 0
}
