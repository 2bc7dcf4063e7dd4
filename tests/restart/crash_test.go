package restart

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) crash(signal syscall.Signal) {
	e.t.Helper()
	old, err := e.sidecar.Crash(signal)
	e.NoError(err)
	e.NoError(e.sidecar.WaitOtherServer(old))
}

// A refused connection costs client-go a second of backoff, however fast the restart is.
func TestACrashRefusesNoConnection(t *testing.T) {
	e := newEnv(t, harness.Options{})
	added, err := e.cluster.AddStore()
	e.NoError(err)
	storeAddr, addedAddr := e.storeAddr(1), e.storeAddr(added.ID)
	e.NoError(e.sidecar.WaitAlive()) // By now the supervisor has been sent the new listener.

	// A stopped supervisor keeps the gap open.
	e.freeze(e.sidecar.Supervisor().PID())
	old, err := e.sidecar.Crash(syscall.SIGKILL)
	e.NoError(err)
	e.waitUntil("the server is gone", func() bool { return isInState(old, "Z") })
	for _, addr := range []string{e.sidecar.Addr, e.sidecar.AdminAddr, storeAddr, addedAddr} {
		conn, err := net.Dial("tcp", addr)
		e.NoError(err)
		conn.Close()
	}
	client, results := e.dial(), make(chan result, 1)
	go func() { results <- resultOf(client.Send(e.ctx, storeAddr, wire.Batch, e.get(key))) }()

	e.NoError(e.sidecar.Signal(syscall.SIGCONT))
	early := <-results
	e.Nil(e.regionError(early.response, early.failure))
	e.Equal(addedAddr, e.storeAddr(added.ID))
	e.NoError(e.sidecar.WaitLog(fmt.Sprintf("process %d was ended by signal 9", old)))
}

func TestACrashKeepsWhatWasInForceAndNotWhatIsOnDisk(t *testing.T) {
	e := newEnv(t, harness.Options{Config: enforcing})
	e.NoError(e.sidecar.Reload(enforcing + "\nlog-format = \"json\""))
	e.NoError(e.sidecar.SetMode("observe"))
	e.NoError(e.sidecar.PinStore(2, "avoided", time.Hour))
	e.NoError(e.sidecar.WriteConfig("half an edit"))
	e.NoError(e.sidecar.WaitAlive())
	e.crash(syscall.SIGABRT)

	e.requireServing()
	e.Equal("observe", e.status().Mode)
	e.Equal("avoided", e.stores()[2].Pin.As)
	e.NoError(e.sidecar.WaitLog(`"message":"process `))
	e.NoError(e.sidecar.Reload(enforcing), "the file is still the one that is reloaded")
}

func TestAServerThatHangsIsReplaced(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.crash(syscall.SIGSTOP)
	e.requireServing()
	e.NoError(e.sidecar.WaitLog("has hung"))
}

func TestACrashLoopEndsWithItsCause(t *testing.T) {
	e := newEnv(t, harness.Options{})
	for exited := false; !exited; {
		e.sidecar.Crash(syscall.SIGKILL) // There is none during a pause.
		select {
		case <-e.sidecar.Supervisor().Exited():
			exited = true
		case <-time.After(20 * time.Millisecond):
			e.NoError(e.ctx.Err())
		}
	}
	status, err := e.sidecar.WaitExit()
	e.NoError(err)
	e.Equal(1, status)
	e.Contains(e.sidecar.Log(), "giving up: 16 processes in a row")
	e.GreaterOrEqual(strings.Count(e.sidecar.Log(), "was ended by signal"), 16)
}

func TestAKilledSupervisorLeavesNoOrphan(t *testing.T) {
	e := newEnv(t, harness.Options{})
	server := e.sidecar.PID()
	e.sidecar.Kill()
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitReady())
	_, err := os.Stat(fmt.Sprint("/proc/", server))
	e.True(err != nil || isInState(server, "Z"))
}

// Ctrl-C and systemd signal every process, which is still one request to stop.
func TestAStopMayBeSentToEitherProcessOrToBoth(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*env) int{
		"the server": func(e *env) int { return e.status().PID },
		"both":       func(e *env) int { return -e.sidecar.Supervisor().PID() },
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, harness.Options{})
			writes := e.stickWrites()
			e.NoError(syscall.Kill(target(e), syscall.SIGINT))
			e.NoError(e.sidecar.WaitLog("draining"))
			writes.requireAnsweredOnceHealed()
			e.requireCleanExit()
		})
	}
}
