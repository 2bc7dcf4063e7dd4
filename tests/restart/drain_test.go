package restart

import (
	"net"
	"net/http"
	"syscall"
	"testing"

	"tikv-sidecar/tests/harness"
)

func (e *env) beginDrain(signal syscall.Signal) {
	e.t.Helper()
	e.NoError(e.sidecar.Signal(signal))
	e.NoError(e.sidecar.WaitLog("draining"))
}

func TestADrainLetsCallsInFlightFinish(t *testing.T) {
	inEachMode(t, func(e *env) {
		addrs := []string{e.sidecar.Addr, e.storeAddr(1)}
		idle := e.openStream()
		e.Nil(idle.ask(e.get(key)))
		writes := e.stickWrites()
		e.beginDrain(syscall.SIGTERM)
		idle.requireEnded()

		for _, addr := range addrs {
			e.waitUntil(addr+" is closed", func() bool {
				conn, err := net.Dial("tcp", addr)
				if err == nil {
					conn.Close()
				}
				return err != nil
			})
		}
		readiness, _, err := e.sidecar.Get("/readyz")
		e.NoError(err)
		e.Equal(http.StatusServiceUnavailable, readiness)
		e.NoError(e.sidecar.WaitAlive())
		e.True(e.status().Draining)
		e.ErrorContains(e.sidecar.SetMode("observe"), "503")

		writes.requireAnsweredOnceHealed()
		e.requireCleanExit()
		e.Regexp(`(?s)draining.*stopping`, e.sidecar.Log())
	})
}

func TestADrainEndsAtItsTimeout(t *testing.T) {
	e := newEnv(t, harness.Options{Args: []string{"--drain-timeout", "300ms"}})
	writes := e.stickWrites()
	e.beginDrain(syscall.SIGTERM)
	e.requireCleanExit()
	writes.requireInDoubt()
}

func TestASecondSignalEndsADrain(t *testing.T) {
	e := newEnv(t, harness.Options{})
	writes := e.stickWrites()
	e.beginDrain(syscall.SIGINT)
	e.NoError(e.sidecar.Signal(syscall.SIGTERM))
	e.requireCleanExit()
	writes.requireInDoubt()
}

func TestADrainDoesNotWaitForIdleConnections(t *testing.T) {
	e := newEnv(t, harness.Options{})
	for _, addr := range []string{e.sidecar.Addr, e.storeAddr(1), e.sidecar.AdminAddr} {
		mute, err := net.Dial("tcp", addr)
		e.NoError(err)
		defer mute.Close()
	}
	e.requireServing()
	e.beginDrain(syscall.SIGTERM)
	e.requireCleanExit()
}
