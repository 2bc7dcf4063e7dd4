package restart

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/systemd"
)

// service is a sidecar under a stand-in for systemd.
type service struct {
	*env
	manager *systemd.Manager
}

func (e *env) launchService(socket string, options harness.Options) service {
	manager, err := systemd.Start(socket)
	e.NoError(err)
	e.t.Cleanup(manager.Close)
	options.Systemd = manager
	e.launch(options)
	return service{e, manager}
}

func newService(t *testing.T, options harness.Options) service {
	s := newCluster(t, cluster.Config{}).launchService(systemd.AbstractSocket(), options)
	s.requireStates(s.sidecar.Supervisor().PID(), "READY=1")
	return s
}

// requireStates waits for all the changes of state that a process should have announced.
func (s service) requireStates(sender int, want ...string) {
	s.t.Helper()
	states := func() []string { return s.manager.Heard(sender, "READY", "RELOADING", "STOPPING") }
	s.waitUntil(fmt.Sprint("systemd has heard ", want), func() bool { return len(states()) >= len(want) })
	s.Equal(want, states())
}

func (s service) waitForWatchdog(sender int) {
	s.t.Helper()
	s.waitUntil("the watchdog is fed", func() bool { return len(s.manager.Heard(sender, "WATCHDOG")) >= 3 })
}

func TestSystemdHearsOfEachState(t *testing.T) {
	const ready, reloading = "READY=1", "RELOADING=1"
	e := newCluster(t, cluster.Config{})
	dir, err := os.MkdirTemp("", "notify-") // The test's name would make the path too long.
	e.NoError(err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	e.cluster.StopPD()
	s := e.launchService(filepath.Join(dir, "socket"), harness.Options{Config: enforcing})
	pid := e.sidecar.Supervisor().PID()
	e.NoError(e.sidecar.WaitAlive())
	time.Sleep(quietTime)
	s.requireStates(pid)

	e.NoError(e.cluster.StartPD())
	s.requireStates(pid, ready)
	e.requireServing()
	e.NoError(e.sidecar.Reload(observing))
	// After a refusal too, or systemd would wait for the end of the reload.
	e.ErrorIs(e.sidecar.Reload("not TOML"), harness.ErrReloadRefused)
	e.NoError(e.sidecar.Stop())
	s.requireStates(pid, ready, reloading, ready, reloading, ready, "STOPPING=1")
	e.Empty(s.manager.Heard(pid, "WATCHDOG"), "no watchdog was asked for")
}

func TestSystemdFollowsAnUpgrade(t *testing.T) {
	s := newService(t, harness.Options{Env: []string{"WATCHDOG_USEC=300000"}})
	old := s.sidecar.Supervisor().PID()
	s.waitForWatchdog(old)
	s.upgradeBySignal()
	// The package's upgrade waits for this.
	s.waitUntil("systemd knows the server", func() bool {
		return slices.Contains(s.manager.Heard(old, "STATUS"), fmt.Sprintf("STATUS=Process %d serves", s.sidecar.PID()))
	})

	s.upgrade()
	successor := s.sidecar.Supervisor().PID()
	s.waitForWatchdog(successor)
	// By default systemd listens only to the main process, so the old one has to name the new.
	s.waitUntil("systemd knows the successor", func() bool {
		return slices.Contains(s.manager.Heard(old, "MAINPID"), fmt.Sprint("MAINPID=", successor))
	})
	s.Empty(s.manager.Heard(old, "STOPPING"), "systemd would stop the successor too")
}

func TestASocketThatSystemdPassesIsUsed(t *testing.T) {
	s := newService(t, harness.Options{})
	s.NoError(s.sidecar.Stop())
	listener, err := net.Listen("tcp", s.sidecar.Addr)
	s.NoError(err)
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	s.NoError(err)
	defer file.Close()
	s.manager.Sockets = append(s.manager.Sockets, file)
	s.relaunch()
	s.requireServing()
}

func TestAnAbsentSystemdDoesNoHarm(t *testing.T) {
	e := newEnv(t, harness.Options{Env: []string{"NOTIFY_SOCKET=" + systemd.AbstractSocket(), "WATCHDOG_USEC=30000"}})
	e.upgrade()
	e.requireServing()
}
