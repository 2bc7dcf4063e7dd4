package restart

import (
	"os"
	"path/filepath"
	"testing"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/ports"
)

func (e *env) sparePorts() *ports.Block {
	block, err := ports.Reserve()
	e.NoError(err)
	e.t.Cleanup(block.Release)
	return block
}

func TestAFailedSuccessorLeavesTheOldProcessServing(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*env){
		"bad config": func(e *env) {
			path := filepath.Join(e.t.TempDir(), "bad.toml")
			e.NoError(os.WriteFile(path, []byte(`mdoe = "observe"`), 0o600))
			e.requireRefused(2, "mdoe", "--take-over", "--config", path)
		},
		"damaged state": func(e *env) {
			path := filepath.Join(e.sidecar.StateDir, "ports.json")
			sound, err := os.ReadFile(path)
			e.NoError(err)
			damaged := sound[:len(sound)/2]
			e.NoError(os.WriteFile(path, damaged, 0o600))
			e.requireRefused(1, "ports.json", "--take-over")
			left, err := os.ReadFile(path)
			e.NoError(err)
			e.Equal(damaged, left)
			e.NoError(os.WriteFile(path, sound, 0o600))
		},
		"told to reset the state": func(e *env) {
			e.requireRefused(2, "reset-state", "--take-over", "--reset-state")
		},
		"another listen address": func(e *env) {
			e.requireRefused(1, "listen", "--take-over", "--listen", e.sparePorts().Addr(0))
		},
		"another advertised host": func(e *env) {
			e.requireRefused(1, "advertise-host", "--take-over", "--advertise-host", "localhost")
		},
		"an admin port that is taken": func(e *env) {
			addr := e.sparePorts().Addr(0)
			squatter, err := ports.Listen(addr)
			e.NoError(err)
			defer squatter.Close()
			e.requireRefused(1, addr, "--take-over", "--admin", addr)
		},
	} {
		t.Run(name, func(t *testing.T) { newEnv(t, harness.Options{}).requireOldProcessOutlasts(fail) })
	}
}

// requireOldProcessOutlasts also requires that a later upgrade works.
func (e *env) requireOldProcessOutlasts(failedUpgrade func(*env)) {
	stream := e.openStream()
	e.Nil(stream.ask(e.get(key)))
	failedUpgrade(e)

	e.Nil(stream.ask(e.put(key)))
	e.requireServing()
	status := e.status()
	e.Equal(e.sidecar.PID(), status.PID)
	e.False(status.Draining)

	_, err := e.cluster.AddStore()
	e.NoError(err)
	addr := e.storeAddr(stores + 1)
	e.upgrade()
	e.Equal(addr, e.stores()[stores+1].Listen, "the old process no longer saved its state")
}
