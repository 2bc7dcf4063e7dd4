// Package network gives a program a network namespace of its own, and a link to its servers that can
// lose and delay packets. Every address is a loopback one, and none leads out of the namespaces.
package network

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tikv-sidecar/tests/harness"
)

const isolatedVariable = "SIDECAR_TEST_ISOLATED"

// notIsolated is why no link can be made.
var notIsolated = errors.New("the program has no network namespace of its own")

// Isolate runs the program again in a new network namespace, and exits as that run does. Call it
// first. It returns in that run, or here if the namespace is refused, which the links then report.
func Isolate() {
	if os.Getenv(isolatedVariable) != "" {
		os.Unsetenv(isolatedVariable) // A child must not take the namespace for its own.
		notIsolated = ip("link set lo up")
		return
	}
	again := exec.Command("/proc/self/exe")
	again.Args, again.Env = os.Args, append(os.Environ(), isolatedVariable+"=1")
	again.Stdin, again.Stdout, again.Stderr = os.Stdin, os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	if os.Geteuid() != 0 {
		again.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig fires when the forking thread ends.
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := again.Start(); err != nil {
		notIsolated = fmt.Errorf("no right to make a network namespace: %w", errors.Unwrap(err))
		return
	}
	go func() {
		for received := range signals {
			again.Process.Signal(received)
		}
	}()
	again.Wait()
	os.Exit(again.ProcessState.ExitCode())
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", harness.ErrUnavailable, cause) }

// inNamespace calls a function on a thread that `enter` has moved. Sockets and programs that it makes
// stay there. The thread ends afterwards, since it is never unlocked.
func inNamespace(enter, function func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if err := enter(); err != nil {
			done <- err
			return
		}
		done <- function()
	}()
	return <-done
}

// ip runs commands of iproute2 in the calling thread's namespace.
func ip(commands ...string) error {
	command := exec.Command("ip", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}
