package relay

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/stub"
)

// flags maps a flag to its value.
type flags map[string]string

// omitted, as a flag's value, leaves the flag out.
const omitted = "(omitted)"

// runToFailure runs a sidecar that would work but for the changed flags.
func runToFailure(t *testing.T, changes flags) (exitCode int, stderr string) {
	binary, err := harness.Binary()
	require.NoError(t, err)
	ports := reservePorts(t)
	all := flags{
		"--pd": startPD(t), "--listen": ports.Addr(0), "--admin": ports.Addr(1),
		"--store-ports": fmt.Sprintf("%d-%d", ports.Port(2), ports.Port(9)), "--state-dir": t.TempDir(),
	}
	maps.Copy(all, changes)
	command := exec.CommandContext(testContext(t), binary)
	for flag, value := range all {
		if value != omitted {
			command.Args = append(command.Args, flag, value)
		}
	}
	var output bytes.Buffer
	command.Stderr = &output
	require.ErrorAs(t, command.Run(), new(*exec.ExitError), "standard error: %s", &output)
	return command.ProcessState.ExitCode(), output.String()
}

func TestBadFlagExits2AndNamesTheCause(t *testing.T) {
	for name, bad := range map[string]struct{ flag, value, cause string }{
		"no PD":                {"--pd", omitted, "--pd"},
		"PD port is no number": {"--pd", "127.0.0.1:port", "127.0.0.1:port"},
		"PD port is too large": {"--pd", "127.0.0.1:99999", "99999"},
		"PD scheme is unknown": {"--pd", "ftp://127.0.0.1:0", "ftp"},
		"unknown flag":         {"--no-such-flag", "1", "--no-such-flag"},
		"unknown mode":         {"--mode", "sideways", "sideways"},
		"listen has no port":   {"--listen", "127.0.0.1", "listen"},
		"reversed port range":  {"--store-ports", "25999-24000", "25999-24000"},
		"workers is no number": {"--workers", "many", "workers"},
		"missing config file":  {"--config", filepath.Join(t.TempDir(), "absent.toml"), "absent.toml"},
	} {
		t.Run(name, func(t *testing.T) {
			exitCode, stderr := runToFailure(t, flags{bad.flag: bad.value})
			require.Equal(t, 2, exitCode, stderr)
			require.Contains(t, stderr, bad.cause)
		})
	}
}

func TestPortInUseExits1AndNamesTheAddress(t *testing.T) {
	for _, flag := range []string{"--listen", "--admin"} {
		t.Run(flag, func(t *testing.T) {
			taken := listen(t).Addr().String()
			exitCode, stderr := runToFailure(t, flags{flag: taken})
			require.Equal(t, 1, exitCode, stderr)
			require.Regexp(t, regexp.QuoteMeta(taken)+".*in use", stderr)
		})
	}
}

func TestUnwritableStateDirectoryExits1AndNamesIt(t *testing.T) {
	// Permissions would not stop root, but nobody can make a directory below a file.
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o644))
	directory := filepath.Join(file, "state")
	exitCode, stderr := runToFailure(t, flags{"--state-dir": directory})
	require.Equal(t, 1, exitCode, stderr)
	require.Contains(t, stderr, directory)
}

func TestBusyStorePortsAreSkipped(t *testing.T) {
	ports := reservePorts(t)
	listenAt(t, ports.Addr(0))
	listenAt(t, ports.Addr(2))
	stores := []*backend{startBackend(t, listen(t), nil), startBackend(t, listen(t), nil)}
	sidecar := startSidecar(t, startPD(t, stores[0].ownAddress(), stores[1].ownAddress()),
		"--store-ports", fmt.Sprintf("%d-%d", ports.Port(0), ports.Port(3)))

	listeners := []string{listenerOf(t, sidecar, 1), listenerOf(t, sidecar, 2)}
	require.ElementsMatch(t, []string{ports.Addr(1), ports.Addr(3)}, listeners)
	for _, address := range listeners {
		require.NoError(t, callEcho(testContext(t), dial(t, address), "through a free port"))
	}
}

func TestRefusingPDIsReportedAndWaitedFor(t *testing.T) {
	address := reservePorts(t).Addr(0)
	sidecar := launchSidecar(t, address)
	requireNotReady(t, sidecar, address, "refused")

	t.Cleanup(stub.NewPD(address).Serve(listenAt(t, address)))
	require.NoError(t, sidecar.WaitReady())
}

func TestEndpointThatIsNotAPDIsReported(t *testing.T) {
	t.Run("another gRPC server", func(t *testing.T) {
		listener, server := listen(t), grpc.NewServer()
		go server.Serve(listener)
		t.Cleanup(server.Stop)
		address := listener.Addr().String()
		requireNotReady(t, launchSidecar(t, address), address, "not a PD|unimplemented|unknown service")
	})
	t.Run("a web server", func(t *testing.T) {
		listener, server := listen(t), &http.Server{Handler: http.NotFoundHandler()}
		go server.Serve(listener)
		t.Cleanup(func() { server.Close() })
		address := listener.Addr().String()
		// What gRPC calls this depends on whether it first sees the answer or the hang-up.
		requireNotReady(t, launchSidecar(t, address), address, "not a PD|http|connect|closed")
	})
}

// requireNotReady expects a live sidecar whose /readyz gives the cause and whose log names the endpoint.
func requireNotReady(t *testing.T, sidecar *harness.Sidecar, endpoint, causePattern string) {
	require.NoError(t, sidecar.WaitAlive())
	cause := regexp.MustCompile("(?i)" + causePattern)
	eventually(t, "/readyz to match "+causePattern, func() bool {
		status, body, err := sidecar.Get("/readyz")
		require.NoError(t, err)
		require.Equal(t, http.StatusServiceUnavailable, status)
		return cause.Match(body)
	})
	awaitLog(t, sidecar, endpoint)
}
