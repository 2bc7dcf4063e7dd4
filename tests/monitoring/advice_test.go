package monitoring

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

const (
	serviceUser, operatorUser = 61_001, 61_002 // No user database has these.

	// outerMountsVariable names the mount namespace that must stay as it is.
	outerMountsVariable = "SIDECAR_TEST_OUTER_MOUNTS"
	packagedState       = "/var/lib/tikv-sidecar"
	packagedBinary      = "/var/lib/bin/tikv-sidecar" // The real /usr/bin is still needed.
	packagedAdmin       = "127.0.0.1:12390"
)

var quotedPattern = regexp.MustCompile("`[^`]+`")

func advisedCommands(t *testing.T) (commands []string) {
	labels := strings.NewReplacer("{{ $labels.store }}", "1", "{{ $labels.usual_mode }}", "enforce")
	for _, action := range captured(t, alertsFile, `(?m)^ +action: (.+)$`) {
		assert.NotContains(t, quotedPattern.ReplaceAllString(action, ""), "tikv-sidecar", "a command needs backquotes to be tested")
		for _, quoted := range quotedPattern.FindAllString(action, -1) {
			commands = append(commands, labels.Replace(strings.Trim(quoted, "`")))
		}
	}
	require.NotEmpty(t, commands)
	slices.Sort(commands)
	return slices.Compact(commands)
}

func TestEveryAdvisedCommandWorksOnAPackagedHost(t *testing.T) {
	t.Parallel()
	commands := advisedCommands(t)
	if !onOwnHost(t) {
		return
	}
	c, err := cluster.Start(cluster.Config{Stores: 3})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	installPackage(t, c.PDAddrs()[0])
	unit := captured(t, "../../packaging/tikv-sidecar.service", `(?m)^ExecStart=/usr/bin/(.+)$`)[0]
	start(t, commandAs(t, serviceUser, unit, "STATE_DIRECTORY="+packagedState))
	eventually(t, func(t *assert.CollectT) {
		response, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + packagedAdmin + "/readyz")
		if assert.NoError(t, err) {
			response.Body.Close()
			assert.Equal(t, http.StatusOK, response.StatusCode)
		}
	})

	for _, line := range commands {
		user, rest := uint32(operatorUser), line
		if after, found := strings.CutPrefix(line, "sudo -u tikv-sidecar "); found {
			user, rest = serviceUser, after
		} else if after, found := strings.CutPrefix(line, "sudo "); found {
			user, rest = 0, after
		}
		output, err := commandAs(t, user, rest).CombinedOutput()
		assert.NoError(t, err, "%s:\n%s", line, output)
		assert.NotEmpty(t, output, line)
		t.Logf("$ %s\n%s", line, output)
	}
}

// onOwnHost runs the test again with mounts and a network of its own, and is true only in that run.
func onOwnHost(t *testing.T) bool {
	mounts, err := os.Readlink("/proc/self/ns/mnt")
	require.NoError(t, err)
	if outer := os.Getenv(outerMountsVariable); outer != "" {
		require.NotEqual(t, outer, mounts)
		require.NoError(t, exec.Command(program(t, "ip"), "link", "set", "lo", "up").Run())
		return true
	}
	if os.Geteuid() != 0 {
		t.Skip("needs root, to act as other users")
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), outerMountsVariable+"="+mounts)
	// Unlike with Cloneflags, Go then also makes every mount private.
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET}
	output, err := again.CombinedOutput()
	if errors.Is(err, syscall.EPERM) {
		t.Skip("needs the privilege to make namespaces")
	}
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	t.Logf("%s", output)
	return false
}

// installPackage leaves what the package does, with pd set as its installation asks. It may only be
// called where onOwnHost is true.
func installPackage(t *testing.T, pd string) {
	read := func(path string) []byte {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return text
	}
	binary, err := harness.Binary()
	require.NoError(t, err)
	files := map[string][]byte{
		packagedBinary:           read(binary),
		"/etc/ld.so.cache":       read("/etc/ld.so.cache"),
		"/etc/tikv-sidecar.toml": regexp.MustCompile(`(?m)^pd = .+$`).ReplaceAll(read("../../conf/tikv-sidecar.toml"), fmt.Appendf(nil, "pd = [%q]", pd)),
	}
	syscall.Umask(0o022)
	for _, dir := range []string{"/etc", "/var/lib"} {
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=0755"))
	}
	require.NoError(t, os.Mkdir("/var/lib/bin", 0o755))
	for path, text := range files {
		require.NoError(t, os.WriteFile(path, text, 0o755))
	}
	require.NoError(t, os.Mkdir(packagedState, 0o750))
	require.NoError(t, os.Chown(packagedState, serviceUser, serviceUser))
}

// commandAs has no environment but what it is given, much as under sudo or systemd.
func commandAs(t *testing.T, user uint32, line string, environment ...string) *exec.Cmd {
	words := strings.Fields(line)
	require.Equal(t, "tikv-sidecar", words[0], line)
	command := exec.Command(packagedBinary, words[1:]...)
	command.Dir, command.Env = "/", append(environment, "HOME=/nonexistent")
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	return command
}
