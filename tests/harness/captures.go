package harness

import (
	"encoding/json"
	"fmt"
)

// Capture is one entry of /v1/captures.
type Capture struct {
	Key     string `json:"key"`
	Address string `json:"address"`
	Lease   string `json:"lease"` // In hexadecimal.
	State   string `json:"state"`
}

// Captures returns /v1/captures by key.
func (s *Sidecar) Captures() (map[string]Capture, error) {
	body, err := s.getOK("/v1/captures")
	if err != nil {
		return nil, err
	}
	var answer struct{ Captures []Capture }
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("/v1/captures: %w", err)
	}
	captures := make(map[string]Capture, len(answer.Captures))
	for _, capture := range answer.Captures {
		captures[capture.Key] = capture
	}
	return captures, nil
}
