package history

import (
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"
)

const checkTimeout = time.Minute

var registerModel = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{absent} },
	Step: func(state, input, _ any) []any {
		before, a := state.(string), input.(attempt)
		if a.observes() && a.seen != before {
			return nil
		}
		if a.action == read || (a.action == swap && a.expected != before) {
			return []any{before}
		}
		if a.inDoubt {
			return []any{before, a.value}
		}
		return []any{a.value}
	},
}).ToModel()

// isLinearizable checks the attempts on one key.
func isLinearizable(attempts []attempt) (bool, error) {
	lastUse := lastUses(attempts)
	var operations []porcupine.Operation
	for _, a := range attempts {
		if a.refusal != "" {
			continue // Leaving it out holds it to its promise.
		}
		// Taking effect after the last use of its value is the same as never doing so. Ending it
		// there keeps the search from carrying every lost write to the end of the history.
		if a.inDoubt {
			if a.ended = lastUse[a.value]; a.ended < a.sent {
				continue
			}
		}
		operations = append(operations, porcupine.Operation{Input: a, Call: int64(a.sent), Return: int64(a.ended)})
	}
	verdict := porcupine.CheckOperationsTimeout(registerModel, operations, checkTimeout)
	if verdict == porcupine.Unknown {
		return false, fmt.Errorf("no verdict on %d attempts within %v", len(operations), checkTimeout)
	}
	return verdict == porcupine.Ok, nil
}

// lastUses returns for each value the latest time at which an attempt may have depended on it.
func lastUses(attempts []attempt) map[string]time.Duration {
	lastUse := map[string]time.Duration{}
	for _, a := range attempts {
		if a.observes() {
			lastUse[a.seen] = max(lastUse[a.seen], a.ended)
		}
	}
	// A swap in doubt needs the value that it expects for as long as its own is of use.
	for changed := true; changed; {
		changed = false
		for _, a := range attempts {
			if a.action == swap && a.inDoubt && lastUse[a.value] > lastUse[a.expected] {
				lastUse[a.expected], changed = lastUse[a.value], true
			}
		}
	}
	return lastUse
}
