package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func writeScript(t *testing.T, path, body string) {
	t.Helper()
	// Written by a shell: a file that this process has open for writing could be inherited by a
	// parallel test's child, and would then be too busy to run.
	run(t, "sh", "-c", `printf '#!/bin/bash\n%s\n' "$2" >"$1" && chmod +x "$1"`, "-", path, body)
}

func TestTiUPDropInChangesOnlyThePath(t *testing.T) {
	t.Parallel()
	dropIn := source(t, "packaging/examples/tiup-tidb.conf")
	script := filepath.Join(t.TempDir(), "run_tidb.sh")
	// command runs a line of the drop-in, whose quoting means the same to systemd and to a shell.
	command := func(key string) *exec.Cmd {
		line := strings.ReplaceAll(captures(t, `(?m)^`+key+`=(.+)`, dropIn)[0], "$$", "$")
		command := exec.Command("sh", "-c", line)
		command.Env = append(os.Environ(), captures(t, `(?m)^Environment=(.*)`, dropIn)...)
		command.Env = append(command.Env, "TIUP_SCRIPT="+script)
		return command
	}

	writeScript(t, script, `LOGS=/logs
		exec printf '%s\n' --store="tikv" \
			--path="10.0.0.1:2379,[fd00::2]:2379" \
			--log-file="${LOGS}/tidb.log"`)
	require.NoError(t, command("ExecStartPre").Run())
	arguments, err := command("ExecStart").Output()
	require.NoError(t, err)
	require.Equal(t, []string{"--store=tikv", "--path=" + setting(t, "listen", "--pd=127.0.0.1:1"), "--log-file=/logs/tidb.log"},
		strings.Fields(string(arguments)))

	writeScript(t, script, "exec true --store=tikv")
	require.Error(t, command("ExecStartPre").Run(), "TiDB would go round the sidecar unnoticed")
}

// fakeSystemctl has three sidecars loaded, of which one is stopped. It logs what would change them.
const fakeSystemctl = `unit=${*: -1}
case $* in
  list-units*' tikv-sidecar.service tikv-sidecar@*.service')
    printf '%s loaded\n' tikv-sidecar.service tikv-sidecar@{second,stopped}.service ;;
  show*MainPID*) [[ $unit == *stopped* ]] && echo 0 || echo 100 ;;
  show*StatusText*) grep -c "USR2 $unit" "$LOG" || true ;;
  *) echo "$*" >>"$LOG" ;;
esac`

// maintain runs a script of the package on a made-up host, and returns what it asked of systemd.
func maintain(t *testing.T, name string, arguments ...string) []string {
	t.Helper()
	host := t.TempDir()
	writeScript(t, filepath.Join(host, "systemctl"), fakeSystemctl)
	writeScript(t, filepath.Join(host, "getent"), "true")
	script := strings.NewReplacer("/run/systemd/system", host, "/var/lib/tikv-sidecar", host).
		Replace(source(t, "packaging/debian/"+name))
	log := filepath.Join(host, "log")
	run(t, "env", append([]string{"PATH=" + host + ":" + os.Getenv("PATH"), "LOG=" + log, "sh", "-c", script, name}, arguments...)...)
	asked, err := os.ReadFile(log)
	if os.IsNotExist(err) {
		return nil
	}
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(asked)), "\n")
}

func TestUpgradeHandsOverEveryRunningInstance(t *testing.T) {
	t.Parallel()
	require.Empty(t, maintain(t, "prerm", "upgrade", "0.1.0-2"))
	require.Equal(t, []string{
		"daemon-reload",
		"kill --kill-who=main --signal=USR2 tikv-sidecar.service",
		"kill --kill-who=main --signal=USR2 tikv-sidecar@second.service",
	}, maintain(t, "postinst", "configure", "0.1.0-1"))
}

func TestRemovalStopsAndDisablesEveryInstance(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{
		"stop tikv-sidecar.service tikv-sidecar@*.service",
		"--quiet disable tikv-sidecar.service tikv-sidecar@.service",
	}, maintain(t, "prerm", "remove"))
}
