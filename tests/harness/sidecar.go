// Package harness runs the sidecar binary for tests, drills and benchmarks, and reads what it
// reports about itself.
package harness

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/harness/systemd"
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
	// Config is the text of a file for --config. A top-level key in it replaces the harness's own
	// flag, which would otherwise win.
	Config string
	Binary string // Empty for the one that Binary finds.
	// Wrapper is a command that is to run the sidecar's own, which follows it.
	Wrapper []string
	Env     []string // Further environment variables, as "NAME=VALUE".
	// Systemd starts each process as its service, if it is set.
	Systemd *systemd.Manager
}

// Sidecar is one sidecar with its ports and state directory, which last across restarts.
type Sidecar struct {
	Addr      string // The PD address to give a client.
	AdminAddr string
	StateDir  string
	// ConfigPath is the file that holds Options.Config, in a directory of its own. It is empty
	// without one.
	ConfigPath string

	binary   string
	options  Options
	ports    *ports.Block
	process  *child.Process // The supervisor that is in charge.
	running  bool
	launches []*child.Process
	crashed  []int // The servers that were killed on purpose.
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
		err = s.createConfig()
	}
	if err == nil {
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
	process, err := s.LaunchAnother()
	if err != nil {
		return err
	}
	s.process, s.running = process, true
	return nil
}

// LaunchAnother starts a further process with the sidecar's flags and state directory, and does not
// wait for it. A flag given here, as "--flag", "value", replaces the sidecar's own. Close kills the
// process if it is still there.
func (s *Sidecar) LaunchAnother(flags ...string) (*child.Process, error) {
	newCommand := exec.Command
	if s.options.Systemd != nil {
		newCommand = s.options.Systemd.Command
	}
	words := slices.Concat(s.options.Wrapper, []string{cmp.Or(s.options.Binary, s.binary)},
		overriding(overriding(s.ownFlags(), s.options.Args), flags))
	command := newCommand(words[0], words[1:]...)
	command.Env = append(command.Environ(), s.options.Env...)
	process, err := child.Start(command)
	if err == nil {
		s.launches = append(s.launches, process)
	}
	return process, err
}

// overriding appends flags to others, from which it drops those of the same names.
func overriding(base, flags []string) (merged []string) {
	dropping := false
	for _, word := range base {
		if strings.HasPrefix(word, "--") {
			dropping = slices.Contains(flags, word)
		}
		if !dropping {
			merged = append(merged, word)
		}
	}
	return append(merged, flags...)
}

func (s *Sidecar) ownFlags() (flags []string) {
	add := func(flag, value string) {
		if !hasKey(s.options.Config, strings.TrimPrefix(flag, "--")) {
			flags = append(flags, flag, value)
		}
	}
	if s.ConfigPath != "" {
		add("--config", s.ConfigPath)
	}
	add("--pd", strings.Join(s.options.PD, ","))
	add("--listen", s.Addr)
	add("--admin", s.AdminAddr)
	add("--store-ports", fmt.Sprintf("%d-%d", s.ports.Port(2), s.ports.Port(ports.BlockSize-1)))
	add("--state-dir", s.StateDir)
	add("--drain-timeout", "1s") // A test may end with calls stuck in a store.
	if s.options.Mode != "" {
		add("--mode", s.options.Mode)
	}
	if s.options.Workers != 0 {
		add("--workers", strconv.Itoa(s.options.Workers))
	}
	return flags
}

// Supervisor returns the process that was launched, and is in charge.
func (s *Sidecar) Supervisor() *child.Process { return s.process }

// Signal sends a signal to the supervisor.
func (s *Sidecar) Signal(signal syscall.Signal) error { return s.process.Signal(signal) }

// Log returns all that the sidecar has written, one launch after another.
func (s *Sidecar) Log() string {
	var log strings.Builder
	for _, process := range s.launches {
		log.WriteString(process.Output())
	}
	return log.String()
}

// WaitExit waits for a sidecar that is expected to end by itself, and returns its exit status.
func (s *Sidecar) WaitExit() (int, error) {
	status, err := s.process.WaitExit(patience)
	s.running = s.running && err != nil
	return status, err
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

// Kill sends SIGKILL to the supervisor, which takes its server with it.
func (s *Sidecar) Kill() {
	s.running = false
	s.process.Kill()
}

// Close stops the sidecar as Stop does, and frees its ports and files.
func (s *Sidecar) Close() error {
	err := errors.Join(s.Stop(), s.CheckNoCrash())
	for _, process := range s.launches {
		process.Kill()
	}
	s.ports.Release()
	return errors.Join(err, os.RemoveAll(s.StateDir), s.removeConfig())
}
