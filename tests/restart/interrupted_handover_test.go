package restart

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/child"
)

// isInState takes a state's letter in proc(5), such as "S" for asleep and "T" for stopped.
func isInState(pid int, state string) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return strings.Contains(string(status), "State:\t"+state)
}

func hasSocket(pid int) bool {
	fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(fds, func(fd string) bool {
		target, _ := os.Readlink(fd)
		return strings.HasPrefix(target, "socket:")
	})
}

func (e *env) freeze(pid int) {
	e.NoError(syscall.Kill(pid, syscall.SIGSTOP))
	e.waitUntil("the process has stopped", func() bool { return isInState(pid, "T") })
}

// stallHandover returns a stopped successor to which the listeners have been sent. The old process
// is held meanwhile, since a handover is over in milliseconds.
func (e *env) stallHandover() *child.Process {
	e.freeze(e.sidecar.Supervisor().PID())
	successor, err := e.sidecar.LaunchAnother("--take-over")
	e.NoError(err)
	e.waitUntil("the successor waits for the old process", func() bool {
		return hasSocket(successor.PID()) && isInState(successor.PID(), "S")
	})
	e.freeze(successor.PID())
	e.NoError(e.sidecar.Signal(syscall.SIGCONT))
	e.requireRefused(1, "another process is taking over", "--take-over")
	return successor
}

func TestASuccessorKilledInTheHandoverLeavesTheOldProcessServing(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.requireOldProcessOutlasts(func(e *env) {
		successor := e.stallHandover()
		e.requireServing()
		successor.Kill()
		e.NoError(e.sidecar.WaitLog("not handing over"))
	})
}

func TestASuccessorCarriesOnIfTheOldProcessIsKilledInTheHandover(t *testing.T) {
	e := newEnv(t, harness.Options{})
	successor := e.stallHandover()
	e.sidecar.Kill()
	e.NoError(successor.Signal(syscall.SIGCONT))
	e.requireServing()
	e.Equal(harness.ChildrenOf(successor.PID()), []int{e.status().PID})
	e.NoError(successor.Stop(testTimeout))
}

// The operator asked for a stop, which a successor must not undo.
func TestSIGTERMInTheHandoverEndsBothProcesses(t *testing.T) {
	e := newEnv(t, harness.Options{})
	successor := e.stallHandover()
	e.beginDrain(syscall.SIGTERM)
	e.requireCleanExit()
	e.NoError(successor.Signal(syscall.SIGCONT))
	e.requireExit(successor, 1)
}
