// Package child runs a program that cannot outlive its parent, and keeps its output.
package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// Process is a started program.
type Process struct {
	cmd     *exec.Cmd
	output  *os.File
	exited  chan struct{}
	exitErr error
}

// Start runs cmd and collects its standard output and error. The program gets a process group of
// its own, so that Ctrl-C reaches only the parent, which then stops its children in order. The
// kernel kills it if the parent dies first.
func Start(cmd *exec.Cmd) (*Process, error) {
	output, err := unnamedFile()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, output: output, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, syscall.SIGKILL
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
func (p *Process) Output() string {
	text, _ := io.ReadAll(io.NewSectionReader(p.output, 0, math.MaxInt64))
	return string(text)
}

// Signal sends a signal to the program.
func (p *Process) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

// Exited is closed once the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// WhileRunning derives a context that also ends when the program does.
func (p *Process) WhileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Wait waits for the program to end, and returns nil if its exit status was 0.
func (p *Process) Wait() error {
	<-p.exited
	return p.exitErr
}

// WaitExit waits for a program that is expected to end by itself, and returns its exit status,
// which is -1 if a signal ended it.
func (p *Process) WaitExit(limit time.Duration) (int, error) {
	select {
	case <-p.exited:
	case <-time.After(limit):
		return 0, fmt.Errorf("%s is still running after %v", p.cmd.Path, limit)
	}
	var exit *exec.ExitError
	if errors.As(p.exitErr, &exit) {
		return exit.ExitCode(), nil
	}
	return 0, p.exitErr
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

// unnamedFile takes the output in place of a pipe, whose end would not come while a process that
// the program has started lives on. The garbage collector closes it.
func unnamedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "child-output-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}
