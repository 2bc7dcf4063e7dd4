package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// patience bounds every wait. It is far above any expected time, so that a loaded machine fails
// no test.
const patience = 30 * time.Second

const pollInterval = 10 * time.Millisecond

// Store is one entry of /v1/stores.
type Store struct {
	ID          uint64 `json:"id"`
	Address     string `json:"address"`
	Listen      string `json:"listen"`
	State       string `json:"state"`
	Reason      string `json:"reason"`
	SinceUnixMS int64  `json:"since_unix_ms"`
}

// The transport is our own so that no proxy from the environment is used.
var adminClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get requests a path from the admin port.
func (s *Sidecar) Get(path string) (status int, body []byte, err error) {
	response, err := adminClient.Get("http://" + s.AdminAddr + path)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (s *Sidecar) getOK(path string) ([]byte, error) {
	status, body, err := s.Get(path)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s answered %d: %s", path, status, body)
	}
	return body, err
}

// Stores returns /v1/stores by store id.
func (s *Sidecar) Stores() (map[uint64]Store, error) {
	body, err := s.getOK("/v1/stores")
	if err != nil {
		return nil, err
	}
	var answer struct{ Stores []Store }
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("/v1/stores: %w", err)
	}
	stores := make(map[uint64]Store, len(answer.Stores))
	for _, store := range answer.Stores {
		stores[store.ID] = store
	}
	return stores, nil
}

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
			return fmt.Errorf("the sidecar ended (%v):\n%s", s.process.Wait(), s.Log())
		case <-deadline:
			return fmt.Errorf("gave up after %v: %w\n%s", patience, err, s.Log())
		case <-time.After(pollInterval):
		}
	}
}
