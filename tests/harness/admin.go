package harness

import (
	"bytes"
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
	Version     string `json:"version"`
	Pin         *Pin   `json:"pin"`
}

// Pin is an operator's verdict on a store.
type Pin struct {
	As          string `json:"as"`
	UntilUnixMS int64  `json:"until_unix_ms"`
}

// Status is /v1/status.
type Status struct {
	Version       string `json:"version"`
	PID           int    `json:"pid"`
	Mode          string `json:"mode"`
	StartedUnixMS int64  `json:"started_unix_ms"`
	NowUnixMS     int64  `json:"now_unix_ms"`
	Draining      bool   `json:"draining"`
	TLS           bool   `json:"tls"`
	PD            struct {
		Address   string `json:"address"`
		Reachable bool   `json:"reachable"`
		Problem   string `json:"problem"`
	} `json:"pd"`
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

// Status returns /v1/status.
func (s *Sidecar) Status() (status Status, err error) {
	body, err := s.getOK("/v1/status")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// SetMode switches the mode through the admin API.
func (s *Sidecar) SetMode(mode string) error {
	return s.postOK("/v1/mode", map[string]any{"mode": mode})
}

// PinStore pins a store as "avoided" or "trusted" through the admin API.
func (s *Sidecar) PinStore(storeID uint64, as string, length time.Duration) error {
	return s.postOK("/v1/pins", map[string]any{"store": storeID, "as": as, "for": fmt.Sprint(length.Milliseconds(), "ms")})
}

func (s *Sidecar) postOK(path string, request map[string]any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	response, err := adminClient.Post("http://"+s.AdminAddr+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %d: %s", path, response.StatusCode, body)
	}
	return err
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
			if check() == nil { // It may have been the sidecar's last act.
				return nil
			}
			return fmt.Errorf("the sidecar ended (%v):\n%s", s.process.Wait(), s.Log())
		case <-deadline:
			return fmt.Errorf("gave up after %v: %w\n%s", patience, err, s.Log())
		case <-time.After(pollInterval):
		}
	}
}
