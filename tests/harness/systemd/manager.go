// Package systemd plays the part of systemd that a service sees: the notification socket and the
// store of file descriptors, as sd_notify(3) and sd_listen_fds(3) describe them.
package systemd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Manager listens on a NOTIFY_SOCKET.
type Manager struct {
	socket    string
	conn      *net.UnixConn
	receiving sync.WaitGroup

	mu      sync.Mutex
	notices []notice
	store   fdStore
}

// notice is one line of a datagram.
type notice struct {
	sender int
	text   string
}

// AbstractSocket returns a name for NOTIFY_SOCKET that nobody else has.
func AbstractSocket() string { return "@tikv-sidecar-test-" + rand.Text() }

// Start listens on a path, or on an abstract name that begins with "@".
func Start(socket string) (*Manager, error) {
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	if err := passCredentials(conn); err != nil {
		conn.Close()
		return nil, err
	}
	m := &Manager{socket: socket, conn: conn}
	m.receiving.Go(m.receive)
	return m, nil
}

func passCredentials(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var optionErr error
	err = raw.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	return errors.Join(err, optionErr)
}

// Close closes the socket and the stored descriptors.
func (m *Manager) Close() {
	m.conn.Close()
	m.receiving.Wait()
	m.store.drop(func(storedFD) bool { return true })
}

// Command runs a program as the service's main process, with the stored descriptors.
func (m *Manager) Command(program string, arguments ...string) *exec.Cmd {
	// Only the new process knows its id in time.
	const script = `export LISTEN_PID=$$ WATCHDOG_PID=$$; exec "$@"`
	command := exec.Command("/bin/sh", append([]string{"-c", script, "sh", program}, arguments...)...)
	command.Env = append(command.Environ(), "NOTIFY_SOCKET="+m.socket)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store.drop(storedFD.isHungUp)
	var names []string
	for _, stored := range m.store {
		command.ExtraFiles, names = append(command.ExtraFiles, stored.file), append(names, stored.name)
	}
	if len(names) > 0 {
		command.Env = append(command.Env, fmt.Sprint("LISTEN_FDS=", len(names)), "LISTEN_FDNAMES="+strings.Join(names, ":"))
	}
	return command
}

// Stored returns how many descriptors are in the store.
func (m *Manager) Stored() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store.drop(storedFD.isHungUp)
	return len(m.store)
}

// Heard returns the lines from a process that assign one of the names, in order.
func (m *Manager) Heard(sender int, names ...string) (texts []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, notice := range m.notices {
		if name, _, _ := strings.Cut(notice.text, "="); notice.sender == sender && slices.Contains(names, name) {
			texts = append(texts, notice.text)
		}
	}
	return texts
}

func (m *Manager) receive() {
	data, control := make([]byte, 4096), make([]byte, 4096)
	for {
		size, controlSize, _, _, err := m.conn.ReadMsgUnix(data, control)
		if err != nil {
			return
		}
		var sender int
		var fds []int
		messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
		for _, message := range messages {
			if credentials, err := unix.ParseUnixCredentials(&message); err == nil {
				sender = int(credentials.Pid)
			} else if rights, err := unix.ParseUnixRights(&message); err == nil {
				fds = append(fds, rights...)
			}
		}
		m.note(sender, strings.Split(string(data[:size]), "\n"), fds)
	}
}

func (m *Manager) note(sender int, lines []string, fds []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fdName := "stored"
	for _, line := range lines {
		m.notices = append(m.notices, notice{sender, line})
		if name, isName := strings.CutPrefix(line, "FDNAME="); isName {
			fdName = name
		}
	}
	for _, fd := range fds {
		if slices.Contains(lines, "FDSTORE=1") {
			m.store.add(fd, fdName)
		} else {
			unix.Close(fd)
		}
	}
}
