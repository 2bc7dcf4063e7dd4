package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/wait"
)

const (
	startLimit = 2 * time.Minute
	pollPeriod = 200 * time.Millisecond
)

// server is a real process that can be killed and started again on the same data.
type server struct {
	name    string
	command func() *exec.Cmd
	serves  func(context.Context) error

	mu      sync.Mutex
	process *child.Process // Nil while it is killed.
}

// launch leaves a running server alone.
func (s *server) launch() (process *child.Process, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		s.process, err = child.Start(s.command())
	}
	return s.process, err
}

// start returns once the server serves, or with its last words if it ends first.
func (s *server) start(ctx context.Context) error {
	process, err := s.launch()
	if err != nil {
		return err
	}
	ctx, cancel := process.WhileRunning(ctx)
	defer cancel()
	if err := retry(ctx, s.serves); err != nil {
		s.kill() // So that it can be started again.
		lines := strings.Split(process.Output(), "\n")
		return fmt.Errorf("%s did not start: %w\n%s", s.name, err, strings.Join(lines[max(0, len(lines)-10):], "\n"))
	}
	return nil
}

func (s *server) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

func (s *server) signal(signal syscall.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return nil
	}
	return s.process.Signal(signal)
}

// PIDs returns the running processes of real stores and PD members. The simulator has none.
func (c *Cluster) PIDs() (pids []int) {
	if r, isReal := c.Servers.(*realServers); isReal {
		for _, s := range slices.Concat(r.stores, r.members) {
			s.mu.Lock()
			if s.process != nil {
				pids = append(pids, s.process.PID())
			}
			s.mu.Unlock()
		}
	}
	return pids
}

// retry repeats a step of a cluster that may still be starting or electing, and returns its last error.
func retry(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for {
		if err := step(ctx); err == nil || wait.Sleep(ctx, pollPeriod) != nil {
			return err
		}
	}
}
