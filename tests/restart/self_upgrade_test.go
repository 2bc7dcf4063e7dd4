package restart

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

func (e *env) upgradeBySignal() {
	e.t.Helper()
	e.NoError(e.sidecar.UpgradeBySignal())
}

func TestSIGUSR2ReplacesTheServer(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.unnoticed(e.upgradeBySignal, func() {
		old := e.status().PID
		e.NoError(syscall.Kill(old, syscall.SIGUSR2))
		e.NoError(e.sidecar.WaitOtherServer(old))
		e.NoError(e.sidecar.WaitLog(fmt.Sprint("takes over from process ", old)))
	}, e.upgrade, e.upgradeBySignal)
}

func TestSIGUSR2WithABadFileCanBeTriedAgain(t *testing.T) {
	e := newEnv(t, harness.Options{Config: `mode = "observe"`})
	old := e.status().PID
	e.NoError(e.sidecar.WriteConfig(`mdoe = "enforce"`))
	e.NoError(e.sidecar.Signal(syscall.SIGUSR2))
	e.NoError(e.sidecar.WaitLog("upgrade failed"))
	e.Contains(e.sidecar.Log(), "mdoe")
	e.requireServing()
	e.Equal(old, e.status().PID)

	e.NoError(e.sidecar.WriteConfig(`mode = "enforce"`))
	e.upgradeBySignal()
	e.Equal("enforce", e.status().Mode)
}

func TestOnlyAnUpgradeRunsTheProgramThatIsOnDiskNow(t *testing.T) {
	e := newCluster(t, cluster.Config{})
	binary, err := harness.Binary()
	e.NoError(err)
	installed := filepath.Join(t.TempDir(), "tikv-sidecar")
	install := func(target string) {
		e.NoError(os.RemoveAll(installed))
		e.NoError(os.Symlink(target, installed))
	}
	install(binary)
	e.launch(harness.Options{Binary: installed})
	e.NoError(e.sidecar.WaitReady())

	install("/bin/false")
	e.NoError(e.sidecar.Signal(syscall.SIGUSR2))
	e.NoError(e.sidecar.WaitLog("upgrade failed"))
	e.crash(syscall.SIGKILL)
	e.requireServing()
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", e.sidecar.PID()))
	e.NoError(err)
	e.Equal("tikv-sidecar\n", string(name))
}

func TestAnUpgradeInPlaceAsProcess1(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, for a namespace of processes")
	}
	e := newCluster(t, cluster.Config{})
	e.launch(harness.Options{Wrapper: []string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}})
	e.NoError(e.sidecar.WaitReady())
	first := harness.ChildrenOf(e.sidecar.Supervisor().PID())[0]
	e.unnoticed(func() {
		old := e.status().PID
		e.NoError(syscall.Kill(first, syscall.SIGUSR2))
		e.NoError(e.sidecar.WaitOtherServer(old))
		e.waitUntil("the old server has ended", func() bool { return len(harness.ChildrenOf(first)) == 1 })
	})
	e.NoError(syscall.Kill(first, syscall.SIGTERM))
	e.requireCleanExit()
}
