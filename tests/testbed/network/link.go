package network

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// ServerHost is where clients find the servers, across the link.
	ServerHost = "127.0.1.1"
	// clientHost is where servers in a namespace of their own see the clients.
	clientHost = "127.0.2.1"
	deviceName = "link0"
	// As on loopback, where TCP would otherwise be slower than the servers.
	largestPacket = 65535
)

// Link carries IP packets between this process's namespace and the servers. Traffic among the servers
// never crosses it.
type Link struct {
	// Host is the address of the servers that this process is to dial.
	Host string

	missing    error // Why there is no link, and the servers are dialled on plain loopback.
	devices    []*os.File
	namespace  *os.File // The servers', unless they share this process's.
	carrying   sync.WaitGroup
	mu         sync.Mutex
	conditions map[uint16]Condition // By the server's port.
	open       map[connection]bool  // True once forgotten.
}

// ConnectToSelf makes a link for servers that listen on 127.0.0.1 in this process's namespace. If that
// is refused, they are reached without one, and Usable says why.
func ConnectToSelf() (*Link, error) {
	device, err := openDevice("127.0.0.1", ServerHost)
	if err != nil {
		return &Link{Host: "127.0.0.1", missing: err}, nil
	}
	l := newLink(device)
	// With its addresses swapped, a packet for the servers' host is one from there. The checksums hold.
	l.carry(device, func(packet []byte) {
		source := [4]byte(packet[12:16])
		copy(packet[12:16], packet[16:20])
		copy(packet[16:20], source[:])
		device.Write(packet)
	})
	return l, nil
}

// ConnectToOwnNamespace makes a namespace for servers that listen on ServerHost, and a link to it.
func ConnectToOwnNamespace() (*Link, error) {
	near, err := openDevice(clientHost, ServerHost)
	if err != nil {
		return nil, err
	}
	l := newLink(near)
	var far *os.File
	err = inNamespace(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		if l.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
			return err
		}
		if err = ip("link set lo up"); err == nil {
			far, err = openDevice(ServerHost, clientHost)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.devices = append(l.devices, far)
	l.carry(near, func(packet []byte) { far.Write(packet) })
	l.carry(far, func(packet []byte) { near.Write(packet) })
	return l, nil
}

// ShareLoopback leaves the servers in this process's namespace, where ServerHost is a local address.
func ShareLoopback() (*Link, error) {
	if notIsolated != nil {
		return nil, unavailable(notIsolated)
	}
	return &Link{Host: ServerHost, missing: unavailable(errors.New("the servers are on plain loopback"))}, nil
}

func newLink(near *os.File) *Link {
	return &Link{
		Host: ServerHost, devices: []*os.File{near},
		conditions: map[uint16]Condition{}, open: map[connection]bool{},
	}
}

// Usable returns a harness.ErrUnavailable with the reason, if the link can have no faults.
func (l *Link) Usable() error { return l.missing }

// ServerCommand prepares a program that is to run in the servers' namespace.
func (l *Link) ServerCommand(program string, arguments ...string) *exec.Cmd {
	if l.namespace == nil {
		return exec.Command(program, arguments...)
	}
	namespace := fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), l.namespace.Fd())
	return exec.Command("nsenter", append([]string{namespace, "--", program}, arguments...)...)
}

// Close removes the devices, and the servers' namespace once they have ended.
func (l *Link) Close() (err error) {
	for _, device := range l.devices {
		err = errors.Join(err, device.Close())
	}
	l.carrying.Wait()
	if l.namespace != nil {
		err = errors.Join(err, l.namespace.Close())
	}
	return err
}

// openDevice makes a TUN device in the calling thread's namespace, and routes one address to it.
func openDevice(local, remote string) (*os.File, error) {
	if notIsolated != nil {
		return nil, unavailable(notIsolated)
	}
	descriptor, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, unavailable(fmt.Errorf("no right to make a link: /dev/net/tun: %w", err))
	}
	request, _ := unix.NewIfreq(deviceName) // Only a long name is an error.
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request); err != nil {
		unix.Close(descriptor)
		return nil, fmt.Errorf("make a TUN device: %w", err)
	}
	device := os.NewFile(uintptr(descriptor), deviceName)
	if err = os.WriteFile("/proc/sys/net/ipv4/conf/"+deviceName+"/route_localnet", []byte("1"), 0); err != nil {
		err = unavailable(err)
	} else {
		err = ip(fmt.Sprintf("link set %s up mtu %d", deviceName, largestPacket),
			fmt.Sprintf("route add %s dev %s table local src %s", remote, deviceName, local))
	}
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return device, nil
}
