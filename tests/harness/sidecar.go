// Package harness runs the sidecar binary for tests, drills and benchmarks, and reads what it
// reports about itself.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/ports"
)

const stopGrace = 10 * time.Second

// Options are the sidecar's flags that a caller may want to choose. Addresses and the state
// directory are chosen by the harness.
type Options struct {
	PD      []string
	Mode    string // Empty leaves the sidecar's default.
	Workers int    // Zero leaves the sidecar's default.
	// Args are further flags. One given here, as "--flag", "value", replaces the harness's own.
	Args []string
}

// Sidecar is one sidecar with its ports and state directory, which last across restarts.
type Sidecar struct {
	Addr      string // The PD address to give a client.
	AdminAddr string
	StateDir  string

	binary     string
	options    Options
	ports      *ports.Block
	process    *child.Process
	running    bool
	earlierLog string
}

// Start launches a sidecar and waits until it can serve a client.
func Start(options Options) (*Sidecar, error) {
	s, err := Launch(options)
	if err != nil {
		return nil, err
	}
	if err := s.WaitReady(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Launch starts a sidecar and does not wait for it.
func Launch(options Options) (*Sidecar, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	block, err := ports.Reserve()
	if err != nil {
		return nil, err
	}
	s := &Sidecar{Addr: block.Addr(0), AdminAddr: block.Addr(1), binary: binary, options: options, ports: block}
	if s.StateDir, err = os.MkdirTemp("", "tikv-sidecar-state-"); err == nil {
		err = s.Relaunch()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Relaunch starts a stopped or killed sidecar again with the same flags and state directory, and
// does not wait for it.
func (s *Sidecar) Relaunch() error {
	if s.running {
		return errors.New("the sidecar is already running")
	}
	process, err := child.Start(exec.Command(s.binary, s.arguments()...))
	if err != nil {
		return err
	}
	s.earlierLog, s.process, s.running = s.Log(), process, true
	return nil
}

func (s *Sidecar) arguments() []string {
	var arguments []string
	add := func(flag, value string) {
		for _, given := range s.options.Args {
			if given == flag {
				return
			}
		}
		arguments = append(arguments, flag, value)
	}
	add("--pd", strings.Join(s.options.PD, ","))
	add("--listen", s.Addr)
	add("--admin", s.AdminAddr)
	add("--store-ports", fmt.Sprintf("%d-%d", s.ports.Port(2), s.ports.Port(ports.BlockSize-1)))
	add("--state-dir", s.StateDir)
	if s.options.Mode != "" {
		add("--mode", s.options.Mode)
	}
	if s.options.Workers != 0 {
		add("--workers", strconv.Itoa(s.options.Workers))
	}
	return append(arguments, s.options.Args...)
}

// PID returns the process id of the latest launch.
func (s *Sidecar) PID() int { return s.process.PID() }

// Log returns all that the sidecar has written, earlier launches included.
func (s *Sidecar) Log() string {
	if s.process == nil {
		return ""
	}
	return s.earlierLog + s.process.Output()
}

// WaitExit waits for a sidecar that is expected to end by itself, and returns its exit status.
func (s *Sidecar) WaitExit() (int, error) {
	select {
	case <-s.process.Exited():
	case <-time.After(patience):
		return 0, fmt.Errorf("the sidecar is still running after %v", patience)
	}
	s.running = false
	err := s.process.Wait()
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// Stop sends SIGTERM. It returns an error unless the sidecar was alive and exits with status 0.
func (s *Sidecar) Stop() error {
	if !s.running {
		return nil
	}
	s.running = false
	if err := s.process.Stop(stopGrace); err != nil {
		return fmt.Errorf("the sidecar did not stop cleanly: %w", err)
	}
	return nil
}

// Kill sends SIGKILL.
func (s *Sidecar) Kill() {
	s.running = false
	s.process.Kill()
}

// Close stops the sidecar as Stop does, and frees its ports and state directory.
func (s *Sidecar) Close() error {
	err := s.Stop()
	s.ports.Release()
	return errors.Join(err, os.RemoveAll(s.StateDir))
}
