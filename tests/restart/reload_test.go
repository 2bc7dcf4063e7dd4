package restart

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

const (
	enforcing = "mode = \"enforce\"\n"
	observing = "mode = \"observe\"\n"
	refusal   = "reload refused, and nothing changed: "
)

func (e *env) lastReloadSucceeded() bool {
	metrics, err := e.sidecar.Metrics()
	e.NoError(err)
	return metrics.Sum("tikv_sidecar_last_reload_successful", "what", "config") == 1
}

func TestAReloadAppliesTheFileAndKeepsStreamsOpen(t *testing.T) {
	e := newEnv(t, harness.Options{Config: enforcing})
	stream := e.openStream()
	e.unnoticed(func() { e.NoError(e.sidecar.Reload(observing + `log-format = "json"`)) })
	e.NoError(e.sidecar.WaitLog("reloaded the settings"))
	e.NoError(e.sidecar.WaitLog("reloaded the settings"))
	e.Regexp(`(?m)^\{.*"message": ?"reloaded the settings`, e.sidecar.Log())
	e.Equal("observe", e.status().Mode)
	e.True(e.lastReloadSucceeded())
	e.Nil(stream.ask(e.put(key)))
}

// Each file also changes the mode, which shows that no part of it was applied.
func TestARefusedReloadSaysWhyAndChangesNothing(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct{ line, cause string }{
		"not TOML":              {`log-level = "info`, `:2\b|line 2`},
		"an unknown key":        {`log-levle = "info"`, `log-levle.*log-level`},
		"a bad value":           {`max-buffered = "plenty"`, `max-buffered`},
		"a setting that stays":  {`advertise-host = "localhost"`, `advertise-host`},
		"a missing certificate": {"ca = \"absent.pem\"\ncert = \"absent.pem\"\nkey = \"absent.pem\"", `absent\.pem|\bca\b|TLS`},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, harness.Options{Config: enforcing})
			e.ErrorIs(e.sidecar.Reload(observing+bad.line), harness.ErrReloadRefused)
			e.requireNothingChanged(bad.cause)

			e.NoError(e.sidecar.Reload(observing))
			e.Equal("observe", e.status().Mode)
			e.True(e.lastReloadSucceeded())
		})
	}
}

func (e *env) requireNothingChanged(cause string) {
	e.t.Helper()
	e.NoError(e.sidecar.WaitLog(refusal))
	e.NoError(e.sidecar.WaitLog(refusal))
	_, reason, _ := strings.Cut(e.sidecar.Log(), refusal)
	e.Regexp(cause, reason)
	e.Equal("enforce", e.status().Mode)
	e.False(e.lastReloadSucceeded())
	e.requireServing()
}

func TestAReloadOfAMissingFileIsRefused(t *testing.T) {
	e := newEnv(t, harness.Options{Config: enforcing})
	e.NoError(os.Remove(e.sidecar.ConfigPath))
	e.NoError(e.sidecar.Signal(syscall.SIGHUP))
	e.requireNothingChanged("tikv-sidecar.toml")
}

func TestSIGHUPWithoutAFileDoesNoHarm(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.NoError(e.sidecar.Signal(syscall.SIGHUP))
	e.NoError(e.sidecar.WaitLog("reload"))
	e.requireServing()
}

func TestAReloadKeepsTheOperatorsModeUntilTheFilesChanges(t *testing.T) {
	e := newEnv(t, harness.Options{Config: enforcing})
	e.NoError(e.sidecar.SetMode("passthrough"))
	e.NoError(e.sidecar.Reload(enforcing + `max-buffered = "512MiB"`))
	e.Equal("passthrough", e.status().Mode)
	e.NoError(e.sidecar.Reload(observing))
	e.Equal("observe", e.status().Mode)
}

func TestAFlagStillWinsAfterAReload(t *testing.T) {
	e := newEnv(t, harness.Options{Config: enforcing, Args: []string{"--mode", "passthrough"}})
	e.NoError(e.sidecar.Reload(observing))
	e.Equal("passthrough", e.status().Mode)
}

func TestAReloadCorrectsPD(t *testing.T) {
	e := newCluster(t, cluster.Config{})
	e.launch(harness.Options{Config: fmt.Sprintf("pd = %q", e.sparePorts().Addr(0))})
	e.NoError(e.sidecar.WaitAlive())
	e.False(e.status().PD.Reachable)
	e.NoError(e.sidecar.Reload(fmt.Sprintf("pd = %q", e.cluster.PDAddrs()[0])))
	e.NoError(e.sidecar.WaitReady())
	e.requireServing()
}

func TestAReloadChangesTheDrainTimeout(t *testing.T) {
	e := newEnv(t, harness.Options{Config: `drain-timeout = "1h"`})
	writes := e.stickWrites()
	e.NoError(e.sidecar.Reload(`drain-timeout = "100ms"`))
	e.beginDrain(syscall.SIGTERM)
	e.requireCleanExit()
	writes.requireInDoubt()
}
