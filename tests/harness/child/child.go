// Package child runs a program that cannot outlive its parent, and keeps its output.
package child

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Process is a started program.
type Process struct {
	cmd     *exec.Cmd
	output  lockedBuffer
	exited  chan struct{}
	exitErr error
}

// Start runs cmd and collects its standard output and error. The program gets a process group of
// its own, so that Ctrl-C reaches only the parent, which then stops its children in order. The
// kernel kills it if the parent dies first.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.exitErr = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns all that the program has written so far.
func (p *Process) Output() string { return p.output.String() }

// Exited is closed once the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the program to end, and returns nil if its exit status was 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.exitErr
}

// Stop sends SIGTERM, then SIGKILL after grace. It returns nil if the exit status was 0.
func (p *Process) Stop(grace time.Duration) error {
	p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		return p.exitErr
	case <-time.After(grace):
		p.Kill()
		return fmt.Errorf("%s was still running %v after SIGTERM", p.cmd.Path, grace)
	}
}

// Kill sends SIGKILL and waits for the program to end.
func (p *Process) Kill() {
	p.cmd.Process.Kill()
	<-p.exited
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
