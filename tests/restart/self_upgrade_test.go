package restart

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"tikv-sidecar/tests/harness"
)

// upgradeBySignal sends SIGUSR2 to the process that serves, and returns its successor.
func (e *env) upgradeBySignal() *os.Process {
	e.t.Helper()
	// The orphan then becomes this process's child, whose exit status can be read.
	e.NoError(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	old := e.status().PID
	e.NoError(syscall.Kill(old, syscall.SIGUSR2))
	pid := old
	e.waitUntil("a successor answers", func() bool {
		status, err := e.sidecar.Status()
		pid = status.PID
		return err == nil && pid != old
	})
	successor, err := os.FindProcess(pid)
	e.NoError(err)
	e.t.Cleanup(func() {
		successor.Kill()
		successor.Wait()
	})
	return successor
}

func (e *env) requireOrphanExitsCleanly(orphan *os.Process) {
	e.t.Helper()
	defer context.AfterFunc(e.ctx, func() { orphan.Kill() })()
	state, err := orphan.Wait()
	e.NoError(err)
	e.True(state.Success(), "%v", state)
}

func TestSIGUSR2StartsASuccessor(t *testing.T) {
	e := newEnv(t, harness.Options{})
	var second, third *os.Process
	e.unnoticed(func() {
		second = e.upgradeBySignal()
		e.requireCleanExit()
	}, func() {
		third = e.upgradeBySignal() // Its predecessor's arguments already hold --take-over.
		e.requireOrphanExitsCleanly(second)
	})
	e.Contains(e.sidecar.Log(), fmt.Sprint("took over from process ", second.Pid), "the log goes on in the same place")
	e.NoError(third.Signal(syscall.SIGTERM))
	e.requireOrphanExitsCleanly(third)
}

func TestSIGUSR2WithABadFileCanBeTriedAgain(t *testing.T) {
	e := newEnv(t, harness.Options{Config: `mode = "observe"`})
	e.NoError(e.sidecar.WriteConfig(`mdoe = "enforce"`))
	e.NoError(e.sidecar.Signal(syscall.SIGUSR2))
	e.NoError(e.sidecar.WaitLog("upgrade failed"))
	e.Contains(e.sidecar.Log(), "mdoe")
	e.requireServing()
	e.Equal(e.sidecar.PID(), e.status().PID)

	e.NoError(e.sidecar.WriteConfig(`mode = "enforce"`))
	e.upgradeBySignal()
	e.requireCleanExit()
	e.Equal("enforce", e.status().Mode)
}
