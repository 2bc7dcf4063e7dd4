package harness

import (
	"fmt"
	"time"

	"tikv-sidecar/tests/harness/wait"
)

// patience bounds every wait. It is far above any expected time, so that a loaded machine fails
// no test.
const patience = 30 * time.Second

// WaitReady waits until /readyz answers 200.
func (s *Sidecar) WaitReady() error { return s.waitOK("/readyz") }

// WaitAlive waits until /healthz answers 200.
func (s *Sidecar) WaitAlive() error { return s.waitOK("/healthz") }

func (s *Sidecar) waitOK(path string) error {
	return s.waitFor(func() error {
		_, err := s.getOK(path)
		return err
	})
}

// WaitState waits until a store is in one of the given states, and returns its entry.
func (s *Sidecar) WaitState(storeID uint64, states ...string) (Store, error) {
	var store Store
	err := s.waitFor(func() error {
		stores, err := s.Stores()
		if err != nil {
			return err
		}
		store = stores[storeID]
		for _, state := range states {
			if store.State == state {
				return nil
			}
		}
		return fmt.Errorf("store %d is %q, not one of %q", storeID, store.State, states)
	})
	return store, err
}

func (s *Sidecar) waitFor(check func() error) error {
	deadline := time.After(patience)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-s.process.Exited():
			if check() == nil { // It may have been the sidecar's last act.
				return nil
			}
			return fmt.Errorf("the sidecar ended (%v):\n%s", s.process.Wait(), s.Log())
		case <-deadline:
			return fmt.Errorf("gave up after %v: %w\n%s", patience, err, s.Log())
		case <-time.After(wait.PollInterval):
		}
	}
}
