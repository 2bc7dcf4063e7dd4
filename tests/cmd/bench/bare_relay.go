package main

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bareRelayCommand is the first argument with which this program runs itself as the bare relay.
const bareRelayCommand = "serve-bare-relay"

// bareRelay is the floor for a hop that passes on each connection's bytes: one thread that waits, reads
// once and writes once. It has no timers, queues or flow control, and passes TLS on without opening it.
// Its writes block, which is safe only between ends that always read.
type bareRelay struct {
	poller   int
	backends map[int]string // By listening socket.
	partners map[int]int
}

func startBareRelay(s site) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(s.Relays())
	if err != nil {
		return nil, err
	}
	command := exec.Command(self, bareRelayCommand, string(text))
	// Go's runtime is to stay out of the measurement.
	command.Env = append(command.Environ(), "GOGC=off", "GODEBUG=asyncpreemptoff=1")
	return startServer(command, s.PD.Listen)
}

func serveBareRelay(relaysText string) (err error) {
	var relays []relay
	if err := json.Unmarshal([]byte(relaysText), &relays); err != nil {
		return err
	}
	r := bareRelay{backends: map[int]string{}, partners: map[int]int{}}
	if r.poller, err = unix.EpollCreate1(0); err != nil {
		return err
	}
	for _, relay := range relays {
		listener, err := r.open(relay.Listen, listen)
		if err != nil {
			return fmt.Errorf("listen on %s: %w", relay.Listen, err)
		}
		r.backends[listener] = relay.Backend
	}
	return r.run()
}

// run makes raw system calls, of which Go's scheduler hears nothing.
func (r bareRelay) run() error {
	events, buffer := make([]unix.EpollEvent, 64), make([]byte, 256<<10)
	for {
		const forever = ^uintptr(0)
		ready, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(r.poller), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), forever, 0, 0)
		if errno == unix.EINTR {
			continue
		}
		if errno != 0 {
			return errno
		}
		for _, event := range events[:ready] {
			from := int(event.Fd)
			to, isConnection := r.partners[from]
			if isConnection && pass(from, to, buffer) {
				continue
			}
			if isConnection {
				r.part(from, to)
			} else if err := r.accept(from); err != nil {
				return err
			}
			break // The other events may be of descriptors that are closed now. They will come again.
		}
	}
}

// pass says whether both ends are still there.
func pass(from, to int, buffer []byte) bool {
	length, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(from), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
	if errno != 0 || length == 0 {
		return false
	}
	for rest := buffer[:length]; len(rest) > 0; {
		sent, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(to), uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), unix.MSG_NOSIGNAL, 0, 0)
		if errno != 0 {
			return false
		}
		rest = rest[sent:]
	}
	return true
}

func (r bareRelay) accept(listener int) error {
	client, _, err := unix.Accept(listener)
	if err != nil {
		return err
	}
	backend, err := r.open(r.backends[listener], unix.Connect)
	if err != nil {
		return err
	}
	r.partners[client], r.partners[backend] = backend, client
	return r.watch(client)
}

func (r bareRelay) part(sockets ...int) {
	for _, socket := range sockets {
		delete(r.partners, socket)
		unix.Close(socket)
	}
}

// open makes a watched socket. Those that a listener accepts inherit its TCP_NODELAY.
func (r bareRelay) open(address string, attach func(int, unix.Sockaddr) error) (int, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return 0, err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err == nil {
		err = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	}
	if err == nil {
		err = attach(socket, &unix.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())})
	}
	if err == nil {
		err = r.watch(socket)
	}
	return socket, err
}

func (r bareRelay) watch(socket int) error {
	return unix.EpollCtl(r.poller, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(socket)})
}

func listen(socket int, address unix.Sockaddr) error {
	err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err == nil {
		err = unix.Bind(socket, address)
	}
	if err == nil {
		err = unix.Listen(socket, unix.SOMAXCONN)
	}
	return err
}
