package harness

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

	TakesFollowerReads bool   `json:"takes_follower_reads"`
	Slow               string `json:"slow"`
	ViaStore           uint64 `json:"via_store"`
	Evicted            bool   `json:"evicted"`

	Trouble  Trouble  `json:"trouble"`
	Leaders  *int     `json:"leaders"`
	Requests Requests `json:"requests"`
}

// Trouble is what was last wrong in an open incident. It is empty without one.
type Trouble struct{ Cause, Evidence string }

// Requests is what clients get of a store or of PD.
type Requests struct {
	Total, Open, Overdue, Failed, Abandoned, Answered int
	OldestMS                                          int64 `json:"oldest_ms"`
}

// Incident is one entry of /v1/incidents. Its store is 0 for PD, and its end while it is open.
type Incident struct {
	ID, Store                      uint64
	Address, Cause, Evidence, Mode string
	Requests, Would                map[string]int

	StartUnixMS        int64 `json:"start_unix_ms"`
	EndUnixMS          int64 `json:"end_unix_ms"`
	LeadersMovedUnixMS int64 `json:"leaders_moved_unix_ms"`
	LongestWaitMS      int64 `json:"longest_wait_ms"`
}

// Pin is an operator's verdict on a store.
type Pin struct {
	As          string `json:"as"`
	UntilUnixMS int64  `json:"until_unix_ms"`
	JudgedState string `json:"judged_state"`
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

		Trouble           Trouble
		Timestamps, Calls Requests
	} `json:"pd"`
}

// Capture is one entry of /v1/captures.
type Capture struct {
	Key     string `json:"key"`
	Address string `json:"address"`
	Lease   string `json:"lease"` // In hexadecimal.
	State   string `json:"state"`
}

// Feed is one entry of /v1/feeds.
type Feed struct {
	Store         uint64 `json:"store"`
	Method        string `json:"method"`
	ClientVersion string `json:"client_version"`
	Subscriptions int    `json:"subscriptions"`
}

// Status returns /v1/status.
func (s *Sidecar) Status() (status Status, err error) {
	err = s.getJSON("/v1/status", &status)
	return status, err
}

// Stores returns /v1/stores by store id.
func (s *Sidecar) Stores() (map[uint64]Store, error) {
	var answer struct{ Stores []Store }
	err := s.getJSON("/v1/stores", &answer)
	return indexBy(answer.Stores, func(store Store) uint64 { return store.ID }), err
}

// Incidents returns /v1/incidents.
func (s *Sidecar) Incidents() ([]Incident, error) {
	var answer struct{ Incidents []Incident }
	err := s.getJSON("/v1/incidents", &answer)
	return answer.Incidents, err
}

// Captures returns /v1/captures by key.
func (s *Sidecar) Captures() (map[string]Capture, error) {
	var answer struct{ Captures []Capture }
	err := s.getJSON("/v1/captures", &answer)
	return indexBy(answer.Captures, func(capture Capture) string { return capture.Key }), err
}

// Feeds returns /v1/feeds.
func (s *Sidecar) Feeds() ([]Feed, error) {
	var answer struct{ Feeds []Feed }
	err := s.getJSON("/v1/feeds", &answer)
	return answer.Feeds, err
}

func indexBy[Key comparable, Entry any](entries []Entry, keyOf func(Entry) Key) map[Key]Entry {
	index := make(map[Key]Entry, len(entries))
	for _, entry := range entries {
		index[keyOf(entry)] = entry
	}
	return index
}
