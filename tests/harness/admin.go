package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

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

func (s *Sidecar) getJSON(path string, answer any) error {
	body, err := s.getOK(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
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
