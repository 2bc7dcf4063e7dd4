package operator

import (
	"net/http"
	"testing"

	"tikv-sidecar/tests/harness/wire"
)

func (e *env) requireMode(mode string) {
	e.t.Helper()
	e.Equal(mode, e.mode())
	e.Equal(1, e.metric("mode", "mode", mode))
	e.Equal(1, e.metric("mode"))
	e.Equal(1, e.metric("build_info", "mode", mode))
	e.Equal(1, e.metric("build_info"))
}

func TestEveryModeCanFollowEveryOther(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	keys := e.evictHalfDead(illStore)
	for i, mode := range []string{"observe", "passthrough", "enforce", "passthrough", "observe", "enforce", "enforce"} {
		if i%2 == 0 {
			e.Contains(e.succeeded(e.ask("mode", mode)), mode)
		} else {
			e.Equal(map[string]string{"mode": mode}, askJSON[map[string]string](e, "mode", mode))
		}
		e.requireMode(mode)
		e.eventually("reads fare as "+mode+" has it", func() bool {
			// A call that races with the switch may be ended, so a failure is no answer.
			response, err := e.wire.Send(e.ctx, e.listenerOf(illStore), wire.Batch, e.rawRead(keys[0]))
			if err != nil {
				return false
			}
			if mode == "enforce" {
				return e.regionErrorOf(response, nil).GetNotLeader() != nil
			}
			return e.regionErrorOf(response, nil).GetServerIsBusy() != nil
		})
	}
	e.eventually("the switch is logged", func() bool { return len(linesMatching(e.sidecar.Log(), "mode.*passthrough")) > 0 })
}

func TestAModeMayBeWrittenInAnyCase(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.succeeded(e.ask("mode", "Observe"))
	e.requireMode("observe")
}

func TestPassthroughRefusesPins(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "passthrough")
	e.requireFailure(e.ask("pin", "1", "avoided", "--for", "10m"), exitFailure, "passthrough")
	e.requireRefusal(e.post("/v1/pins", `{"store": 1, "as": "trusted", "for": "10m"}`), http.StatusConflict)
	e.succeeded(e.ask("mode", "enforce"))
	e.requireUnchanged()
}
