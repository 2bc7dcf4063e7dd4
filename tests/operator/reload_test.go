package operator

import (
	"fmt"
	"syscall"
	"testing"

	"tikv-sidecar/tests/harness"
)

// withConfigFile starts a sidecar whose file has the first PD member, and then more.
func (e *env) withConfigFile(more string) *env {
	var err error
	e.sidecar, err = harness.Start(harness.Options{Config: configOf(e.pd[0], more)})
	e.NoError(err)
	e.sidecar.CloseAfter(e.t)
	return e
}

func configOf(pd, more string) string { return fmt.Sprintf("pd = %q\n%s\n", pd, more) }

func TestReloadWaitsForTheOutcomeAndStatusShowsARefusal(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withConfigFile("workers = 1")
	other := newEnv(t).withCluster(smallCluster)
	for text, cause := range map[string]string{
		configOf(e.pd[0], "workers = 2\nmode = 'observe'"):     "workers cannot change without a restart",
		configOf(other.pd[0], "workers = 1\nmode = 'observe'"): fmt.Sprint("belongs to cluster ", other.cluster.ID),
		configOf(e.pd[0], "workers = 1\nmdoe = 'observe'"):     "mdoe",
	} {
		e.NoError(e.sidecar.WriteConfig(text))
		e.requireFailure(e.ask("reload"), exitFailure, cause)
		e.Len(linesMatching(e.succeeded(e.ask("status")), "refused: .*"+cause), 1)
		e.requireUnchanged()
	}
	e.NoError(e.sidecar.WriteConfig("mode = "))
	e.requireFailure(e.ask("reload", "--config", e.sidecar.ConfigPath), exitFailure, "not valid TOML")
	e.Contains(e.succeeded(e.ask("status")), "not valid TOML")
	e.requireFailure(e.ask("reload", "--config", e.writeFile("other.toml", "mode = ")), exitFailure, "other.toml")
	e.Equal(4, e.metric("reloads_total"), "another sidecar's file")

	e.NoError(e.sidecar.WriteConfig(configOf(e.unusedAddr()+","+e.pd[0], "workers = 1\nmode = 'observe'")))
	e.succeeded(e.ask("reload"))
	e.Equal("observe", e.mode())
	e.Empty(linesMatching(e.succeeded(e.ask("status")), "refused"))
}

func TestSettingsSayWhereEachCameFromEvenAfterACrash(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withConfigFile("mode = 'observe'")
	e.succeeded(e.ask("mode", "enforce"))
	e.Contains(e.succeeded(e.ask("status")), "A restart goes back to observe")
	e.NoError(e.sidecar.WriteConfig("mode = 'passthrough'")) // Not in force.
	before := e.succeeded(e.ask("settings"))
	for _, line := range []string{
		`^pd\s+` + e.sidecar.ConfigPath + `:1\s.*` + e.pd[0], `^admin\s+flag\s.*` + e.sidecar.AdminAddr,
		`^hedging\s+default\s+true$`, `^mode\s+the mode command, over 'observe' from \S+:2\s+'enforce'$`,
	} {
		e.Len(linesMatching(before, line), 1, "%s in\n%s", line, before)
	}

	crashed, err := e.sidecar.Crash(syscall.SIGKILL)
	e.NoError(err)
	e.NoError(e.sidecar.WaitOtherServer(crashed))
	e.Equal(before, e.succeeded(e.ask("settings")))
}

func TestStatusListsTheConnectedClients(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.Contains(e.succeeded(e.ask("status")), "No client is connected")
	e.Nil(e.send(e.rawRead(illKey)))
	e.Len(linesMatching(e.succeeded(e.ask("status")), `^grpc-go/\S+\s+127\.0\.0\.1\s+2$`), 1)
}
