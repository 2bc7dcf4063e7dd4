package harness

import (
	"fmt"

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
		if err == nil && status.PID != successor.PID() {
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
