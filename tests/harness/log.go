package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// WaitLog waits until the log holds a text.
func (s *Sidecar) WaitLog(text string) error {
	return s.waitFor(func() error {
		if !strings.Contains(s.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// StateChange is a logged change of a store's state.
type StateChange struct {
	StoreID  uint64
	From, To string
	Reason   string
}

var stateChangePattern = regexp.MustCompile(`store (\d+) \([^)]*\): (\S+) -> ([^\s:]+): (.*)`)

// StateChanges returns the state changes in the log, oldest first.
func (s *Sidecar) StateChanges() []StateChange {
	var changes []StateChange
	for _, parts := range stateChangePattern.FindAllStringSubmatch(s.Log(), -1) {
		id, _ := strconv.ParseUint(parts[1], 10, 64)
		changes = append(changes, StateChange{StoreID: id, From: parts[2], To: parts[3], Reason: parts[4]})
	}
	return changes
}

// Ejections returns the state changes that called a store half-dead or down.
func (s *Sidecar) Ejections() []StateChange {
	return slices.DeleteFunc(s.StateChanges(), func(c StateChange) bool { return c.To != "half-dead" && c.To != "down" })
}
