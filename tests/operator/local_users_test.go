package operator

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/child"
)

// No user database has these.
const sidecarUser, strangerUser = 61_001, 61_002

// commandsOfUsers returns a maker of commands that run a copy of the binary, which every user may read.
func (e *env) commandsOfUsers() (dir string, as func(uid, gid uint32, arguments ...string) *exec.Cmd) {
	if os.Geteuid() != 0 {
		e.t.Skip("needs root, to act as other users")
	}
	dir, err := os.MkdirTemp("", "tikv-sidecar-users-")
	e.NoError(err)
	e.t.Cleanup(func() { os.RemoveAll(dir) })
	e.NoError(os.Chmod(dir, 0o777))
	binary, err := harness.Binary()
	e.NoError(err)
	e.NoError(exec.Command("install", binary, dir).Run())
	return dir, func(uid, gid uint32, arguments ...string) *exec.Cmd {
		command := exec.CommandContext(e.ctx, filepath.Join(dir, filepath.Base(binary)), arguments...)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: gid}}
		return command
	}
}

func (e *env) idsOf(name string) (uid, gid uint32) {
	entry, err := user.Lookup(name)
	e.NoError(err)
	numberOf := func(text string) uint32 {
		number, err := strconv.ParseUint(text, 10, 32)
		e.NoError(err)
		return uint32(number)
	}
	return numberOf(entry.Uid), numberOf(entry.Gid)
}

func TestOnlyTheSidecarsUserItsGroupAndRootChangeAnything(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	dir, as := e.commandsOfUsers()
	e.withCluster(smallCluster)
	member, group := e.idsOf("daemon")
	outsider, otherGroup := e.idsOf("nobody")

	start := func(e *env, name, host string, flags ...string) (admin string, process *child.Process) {
		s := e.newSettings()
		admin = s["--admin"]
		_, port, _ := net.SplitHostPort(admin)
		s["--state-dir"], s["--admin"] = filepath.Join(dir, name), net.JoinHostPort(host, port)
		process, err := child.Start(as(sidecarUser, group, append(s.flags(), flags...)...))
		e.NoError(err)
		e.t.Cleanup(process.Kill)
		e.eventually("it knows the stores", func() bool { return e.run("unpin", "1", "--admin", admin).exit == 0 })
		return admin, process
	}
	commands := [][]string{{"mode", "observe"}, {"pin", "1", "avoided", "--for", "1m"}, {"unpin", "1"}}

	e.step("by default", func(e *env) {
		admin, process := start(e, "default", "127.0.0.1")
		for _, uid := range []uint32{outsider, strangerUser} {
			for _, command := range commands {
				output, err := as(uid, otherGroup, append(command, "--admin", admin)...).CombinedOutput()
				e.Error(err)
				e.Contains(string(output), fmt.Sprint("without insecure-remote-admin; the sender is user ", uid))
			}
			output, err := as(uid, otherGroup, "status", "--admin", admin).Output()
			e.NoError(err, "anyone may read")
			e.Contains(string(output), "in enforce mode")
		}
		e.eventually("the refusal is logged", func() bool { return len(linesMatching(process.Output(), "the sender is user")) > 0 })
		for _, uid := range []uint32{0, sidecarUser, member} {
			for _, command := range commands {
				e.NoError(as(uid, otherGroup, append(command, "--admin", admin)...).Run(), "user %d: %q", uid, command)
			}
		}
	})

	// The kernel shows a socket that was closed as root's.
	e.step("a sender that has hung up", func(e *env) {
		admin, process := start(e, "closed", "127.0.0.1")
		server := harness.ChildrenOf(process.PID())[0]
		e.NoError(syscall.Kill(server, syscall.SIGSTOP))
		e.eventually("all its threads have stopped", func() bool { return isStopped(server) })
		e.postAndHangUp(admin, "/v1/mode")
		e.NoError(syscall.Kill(server, syscall.SIGCONT))
		e.eventually("it is refused", func() bool { return len(linesMatching(process.Output(), "the sender is unknown")) > 0 })
		e.Contains(e.succeeded(e.run("status", "--admin", admin)), "in enforce mode")
	})

	e.step("on an IPv6 socket", func(e *env) {
		admin, _ := start(e, "mapped", "::ffff:127.0.0.1")
		e.Error(as(outsider, otherGroup, "mode", "observe", "--admin", admin).Run())
	})

	e.step("with insecure-remote-admin", func(e *env) {
		admin, _ := start(e, "open", "127.0.0.1", "--insecure-remote-admin")
		e.NoError(as(outsider, otherGroup, "mode", "observe", "--admin", admin).Run())
	})
}

func TestAWebPageWhoseNameLeadsToLoopbackReadsNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for host, status := range map[string]int{"page.example": http.StatusForbidden, "localhost": http.StatusOK} {
		for _, path := range []string{"/", "/v1/stores", "/metrics"} {
			request := e.newPost(e.sidecar.AdminAddr, path, "")
			withMethod(http.MethodGet)(request)
			withHost(host)(request)
			e.Equal(status, e.exchange(request).status, "%s%s", host, path)
		}
	}
}

func (e *env) postAndHangUp(admin, path string) {
	// Another test's child would keep the socket open between its fork and its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	conn, err := net.Dial("tcp", admin)
	e.NoError(err)
	e.NoError(e.newPost(admin, path, changes[path]).Write(conn))
	e.NoError(conn.Close())
}

func isStopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, thread := range threads {
		if status, _ := os.ReadFile(thread); len(linesMatching(string(status), `^State:\s+T`)) == 0 {
			return false
		}
	}
	return len(threads) > 0
}
