// Package systemd plays the part of systemd that a service sees: the notification socket, and
// sockets that are passed to it, as sd_notify(3) and sd_listen_fds(3) describe them.
package systemd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Manager listens on a NOTIFY_SOCKET.
type Manager struct {
	// Sockets are passed to each process.
	Sockets []*os.File

	socket    string
	conn      *net.UnixConn
	receiving sync.WaitGroup

	mu      sync.Mutex
	notices []notice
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

// Close closes the socket.
func (m *Manager) Close() {
	m.conn.Close()
	m.receiving.Wait()
}

// Command runs a program as the service's main process.
func (m *Manager) Command(program string, arguments ...string) *exec.Cmd {
	// Only the new process knows its id in time.
	const script = `export LISTEN_PID=$$ WATCHDOG_PID=$$; exec "$@"`
	command := exec.Command("/bin/sh", append([]string{"-c", script, "sh", program}, arguments...)...)
	command.Env = append(command.Environ(), "NOTIFY_SOCKET="+m.socket)
	command.ExtraFiles = m.Sockets
	command.Env = append(command.Env, fmt.Sprint("LISTEN_FDS=", len(m.Sockets)))
	return command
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
		messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
		for _, message := range messages {
			if credentials, err := unix.ParseUnixCredentials(&message); err == nil {
				sender = int(credentials.Pid)
			}
		}
		m.note(sender, strings.Split(string(data[:size]), "\n"))
	}
}

func (m *Manager) note(sender int, lines []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, line := range lines {
		m.notices = append(m.notices, notice{sender, line})
	}
}
