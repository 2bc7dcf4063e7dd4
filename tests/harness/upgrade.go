package harness

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"syscall"

	"tikv-sidecar/tests/harness/child"
)

// TakeOver starts a successor, with flags as for LaunchAnother, and waits until it answers. It
// returns the old process, which may still be draining. After a failure the old one stays in charge.
func (s *Sidecar) TakeOver(flags ...string) (old *child.Process, err error) {
	successor, err := s.LaunchAnother(append([]string{"--take-over"}, flags...)...)
	if err != nil {
		return nil, err
	}
	old, s.process = s.process, successor
	err = s.waitFor(func() error {
		status, err := s.Status()
		if err == nil && status.PID != s.PID() {
			err = fmt.Errorf("process %d answers, and not its successor", status.PID)
		}
		return err
	})
	if err != nil {
		s.process = old
		return nil, err
	}
	s.running = true
	return old, nil
}

// Upgrade is TakeOver, after which the old process must end with status 0.
func (s *Sidecar) Upgrade(flags ...string) error {
	old, err := s.TakeOver(flags...)
	if err != nil {
		return err
	}
	status, err := old.WaitExit(patience)
	if err == nil && status != 0 {
		err = fmt.Errorf("the old process ended with status %d:\n%s", status, old.Output())
	}
	return err
}

// UpgradeBySignal sends SIGUSR2, and waits until the old server has drained.
func (s *Sidecar) UpgradeBySignal() error {
	old := s.PID()
	if err := errors.Join(s.Signal(syscall.SIGUSR2), s.WaitOtherServer(old)); err != nil {
		return err
	}
	return s.waitFor(func() error {
		if slices.Contains(ChildrenOf(s.process.PID()), old) {
			return fmt.Errorf("process %d still drains", old)
		}
		return nil
	})
}

// Release runs that command with further arguments, and returns what it printed.
func (s *Sidecar) Release(ctx context.Context, arguments ...string) (string, error) {
	output, err := exec.CommandContext(ctx, s.binary, append([]string{"release", "--admin", s.AdminAddr}, arguments...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("release: %w\n%s", err, output)
	}
	return string(output), err
}
