package operator

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// commandsThatAsk are the subcommands that need a running sidecar.
var commandsThatAsk = [][]string{
	{"status"}, {"explain"}, {"pin", "1", "avoided", "--for", "10m"}, {"unpin", "1"}, {"mode", "observe"},
}

func (e *env) requireEveryCommandFails(admin string, causes ...string) {
	for _, command := range commandsThatAsk {
		for _, format := range [][]string{nil, {"--json"}} {
			e.step(strings.Join(slices.Concat(command[:1], format), " "), func(e *env) {
				got := e.run(slices.Concat(command, format, []string{"--admin", admin})...)
				e.requireFailure(got, exitFailure, append(causes, admin)...)
			})
		}
	}
}

// serveHTTP returns the address of a web server that gives every request the same answer.
func (e *env) serveHTTP(status int, body string) string {
	listener := e.listenAt(e.unusedAddr())
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		io.WriteString(w, body)
	})}
	go server.Serve(listener)
	e.t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func TestCommandsSayThatNoSidecarListens(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.requireEveryCommandFails(e.unusedAddr(), "no sidecar answers", "--config")
}

func TestCommandsDoNotTakeAnotherProgramForTheSidecar(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.step("no such page", func(e *env) { e.requireEveryCommandFails(e.serveHTTP(http.StatusNotFound, "not found")) })
	e.step("a web page", func(e *env) { e.requireEveryCommandFails(e.serveHTTP(http.StatusOK, "<html>")) })
	e.step("other JSON", func(e *env) { e.requireEveryCommandFails(e.serveHTTP(http.StatusOK, `{"hello": 1}`)) })
}

func TestACommandGivesUpOnASidecarThatNeverAnswers(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	admin := e.listenAt(e.unusedAddr()).Addr().String()
	e.requireFailure(e.run("status", "--admin", admin), exitFailure, admin)
}
