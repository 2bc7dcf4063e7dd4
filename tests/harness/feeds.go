package harness

import "encoding/json"

// Feed is one entry of /v1/feeds.
type Feed struct {
	Store         uint64 `json:"store"`
	Method        string `json:"method"`
	ClientVersion string `json:"client_version"`
	Subscriptions int    `json:"subscriptions"`
}

// Feeds returns /v1/feeds.
func (s *Sidecar) Feeds() ([]Feed, error) {
	body, err := s.getOK("/v1/feeds")
	if err != nil {
		return nil, err
	}
	var answer struct{ Feeds []Feed }
	err = json.Unmarshal(body, &answer)
	return answer.Feeds, err
}
