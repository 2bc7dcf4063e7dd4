package operator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The two ends of a veth pair. Both lie in namespaces that the test has made.
const (
	thisHostIP  = "10.0.0.1"
	otherHostIP = "10.0.0.2"
)

const isolatedVariable = "SIDECAR_TEST_ISOLATED"

// inOwnNetwork runs the test again in a process with a network namespace of its own, so that the
// machine's interfaces and routes stay as they are.
func inOwnNetwork(t *testing.T, test func(e *env)) {
	e := newEnv(t)
	if os.Getenv(isolatedVariable) != "" {
		e.NoError(ip("link set lo up"))
		test(e)
		return
	}
	command := exec.CommandContext(e.ctx, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), isolatedVariable+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	output, err := command.CombinedOutput()
	if errors.Is(err, syscall.EPERM) {
		t.Skip("needs the privilege to make a network namespace")
	}
	e.NoError(err, "%s", output)
	e.Contains(string(output), "--- PASS: "+t.Name())
}

// ip runs commands of iproute2 in the calling thread's namespace.
func ip(commands ...string) error {
	for _, command := range commands {
		if output, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
			return fmt.Errorf("ip %s: %w: %s", command, err, output)
		}
	}
	return nil
}

// otherHost is a thread in a second namespace, which runs the functions that it is sent.
type otherHost chan func()

// newOtherHost may only be called within inOwnNetwork.
func (e *env) newOtherHost() otherHost {
	host := make(otherHost)
	go func() {
		runtime.LockOSThread() // It is never unlocked, so the thread ends with its namespace.
		for job := range host {
			job()
		}
	}()
	e.t.Cleanup(func() { close(host) })

	var thread int
	e.NoError(host.do(func() error {
		thread = unix.Gettid()
		return unix.Unshare(unix.CLONE_NEWNET)
	}))
	e.NoError(ip(fmt.Sprint("link add near type veth peer name far netns ", thread),
		"address add "+thisHostIP+"/30 dev near", "link set near up"))
	e.NoError(host.do(func() error { return ip("address add "+otherHostIP+"/30 dev far", "link set far up") }))
	return host
}

func (h otherHost) do(job func() error) error {
	result := make(chan error)
	h <- func() { result <- job() }
	return <-result
}

// transport makes its connections from the other host.
func (h otherHost) transport() *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, addr string) (conn net.Conn, err error) {
			err = h.do(func() error {
				conn, err = new(net.Dialer).DialContext(ctx, network, addr)
				return err
			})
			return conn, err
		},
	}
}
