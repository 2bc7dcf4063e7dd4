package restart

import (
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

// tour starts from enforce, and goes from each mode to each other one.
var tour = []string{"observe", "passthrough", "enforce", "passthrough", "observe", "enforce"}

func (e *env) switchTo(mode string) func() {
	return func() {
		e.NoError(e.sidecar.SetMode(mode))
		e.Equal(mode, e.status().Mode)
	}
}

func TestModeSwitchesUnderLoadGoUnnoticed(t *testing.T) {
	e := newEnv(t, harness.Options{Mode: "enforce"})
	var switches []func()
	for _, mode := range tour {
		switches = append(switches, e.switchTo(mode))
	}
	e.unnoticed(switches...)
	e.Empty(e.sidecar.Ejections())
}

func TestAModeSwitchReachesOpenStreams(t *testing.T) {
	e := newEnv(t, harness.Options{Mode: "enforce"})
	e.cluster.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	e.cluster.Store(1).MoveLeaders()
	stream := e.openStream()
	isHinted := func() bool { return stream.ask(e.get(key)).GetNotLeader().GetLeader() != nil }
	isBusy := func() bool { return stream.ask(e.get(key)).GetServerIsBusy() != nil }
	e.waitUntil("the read is steered", isHinted)

	previous := "enforce"
	for _, mode := range tour {
		e.switchTo(mode)()
		if mode == "passthrough" || previous == "passthrough" {
			stream.requireEnded()
			stream = e.openStream()
		}
		if mode == "enforce" {
			e.waitUntil("the read is steered", isHinted)
		} else {
			e.waitUntil("the store's own reply comes", isBusy)
			for range 20 {
				e.True(isBusy(), "from %s to %s", previous, mode)
			}
		}
		previous = mode
	}
}

func TestAModeSwitchWaitsForAStuckWrite(t *testing.T) {
	inEachMode(t, func(e *env) {
		writes := e.stickWrites()
		if e.status().Mode == "passthrough" {
			e.switchTo("enforce")()
		} else {
			e.switchTo("passthrough")()
		}
		e.requireServing()
		writes.requireAnsweredOnceHealed()
	})
}
