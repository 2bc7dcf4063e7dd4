package main

import (
	"fmt"
	"net"
	"os/exec"
	"time"

	"tikv-sidecar/tests/harness/child"
)

// patience bounds every wait that should be short.
const patience = 30 * time.Second

// A server is something running that callers can connect to.
type server struct {
	address string
	pid     int // The root of its process tree, or zero if it is not to be accounted.
	log     func() string
	stop    func()
}

// startServer runs a program and waits until it accepts connections at address.
func startServer(command *exec.Cmd, address string) (*server, error) {
	process, err := child.Start(command)
	if err != nil {
		return nil, err
	}
	// The exit status is of no interest: most of these programs die of the signal.
	stop := func() { _ = process.Stop(patience) }
	deadline := time.After(patience)
	for {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			return &server{address: address, pid: process.PID(), log: process.Output, stop: stop}, nil
		}
		select {
		case <-process.Exited():
			return nil, fmt.Errorf("%s ended (%v):\n%s", command.Path, process.Wait(), process.Output())
		case <-deadline:
			stop()
			return nil, fmt.Errorf("%s does not listen: %w\n%s", command.Path, err, process.Output())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
