package restart

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/stub"
)

func (e *env) savedState() string {
	text, _ := os.ReadFile(filepath.Join(e.sidecar.StateDir, "ports.json"))
	return string(text)
}

func (e *env) relaunch() {
	e.t.Helper()
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitReady())
}

func TestAStartFindsTheMembersThatPDNoLongerNames(t *testing.T) {
	e := newCluster(t, cluster.Config{})
	only := e.cluster.PDMembers()[2]
	e.launch(harness.Options{Args: []string{"--pd", only.Addr}})
	e.NoError(e.sidecar.WaitReady())
	e.NoError(e.sidecar.Stop())
	only.Stop()

	e.relaunch()
	e.requireServing()
	e.NoError(e.sidecar.WaitLog("pd is stale"))
}

func TestRememberedMembersDoNotHideAnotherCluster(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.NoError(e.sidecar.Stop())
	listener, err := ports.Listen(e.sparePorts().Addr(0))
	e.NoError(err)
	t.Cleanup(stub.NewPD(listener.Addr().String()).Serve(listener))
	e.requireRefused(1, "belongs to another", "--pd", listener.Addr().String())
}

func TestAStoreWhosePortIsTakenMovesAndTheOthersStay(t *testing.T) {
	e := newEnv(t, harness.Options{})
	before := e.stores()
	e.NoError(e.sidecar.Stop())
	squatter, err := ports.Listen(before[1].Listen)
	e.NoError(err)
	e.relaunch()
	e.NoError(e.sidecar.WaitLog(before[1].Listen + ": Address already in use. Clients know store 1"))
	e.requireServing()
	moved := e.storeAddr(1)
	e.NotEqual(before[1].Listen, moved)
	for id := uint64(2); id <= stores; id++ {
		e.Equal(before[id].Listen, e.storeAddr(id))
	}

	squatter.Close()
	e.NoError(e.sidecar.Stop())
	e.relaunch()
	e.Equal(moved, e.storeAddr(1))
	_, port, _ := net.SplitHostPort(before[1].Listen)
	e.Regexp(`"former_ports": \[\s*`+port, e.savedState())
}

func TestTheFirstFormatOpensWithItsPorts(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.NoError(e.sidecar.Stop())
	spare := e.sparePorts()
	e.NoError(os.WriteFile(filepath.Join(e.sidecar.StateDir, "ports.json"), fmt.Appendf(nil,
		`{"format": 1, "cluster_id": "%d", "stores": [{"id": 1, "port": %d, "address": %q, "tombstone": false},
		{"id": 99, "port": %d, "address": "127.0.0.1:1", "tombstone": true}]}`,
		e.cluster.ID, spare.Port(0), e.cluster.Store(1).Addr(), spare.Port(1)), 0o600))
	e.relaunch()
	e.Equal(spare.Addr(0), e.storeAddr(1))
	e.requireServing()
	e.storeAddr(2)
	e.Regexp(fmt.Sprintf(`(?s)"format": 1,.*"id": 99,\s*"port": %d.*pd_members`, spare.Port(1)), e.savedState())
}

func TestAStartFromSavedStateIsReadyWithoutPD(t *testing.T) {
	e := newEnv(t, harness.Options{})
	e.NoError(e.sidecar.Stop())
	e.cluster.StopPD()
	e.relaunch()
	e.Len(e.stores(), stores)
}

func TestADeletedStateDirectoryIsFilledAgain(t *testing.T) {
	e := newEnv(t, harness.Options{})
	saved := e.savedState()
	// In one step, since the sidecar would make it again by itself.
	e.NoError(syscall.Rename(e.sidecar.StateDir, e.sidecar.StateDir+".gone"))
	e.NoError(os.RemoveAll(e.sidecar.StateDir + ".gone"))
	e.NoError(os.MkdirAll(e.sidecar.StateDir, 0o700))
	e.waitUntil("the state is saved again", func() bool { return e.savedState() == saved })

	added, err := e.cluster.AddStore()
	e.NoError(err)
	addr := e.storeAddr(added.ID)
	spare := e.sparePorts()
	e.requireRefused(1, "in use by another sidecar", "--listen", spare.Addr(0), "--admin", spare.Addr(1))
	e.upgrade()
	e.Equal(addr, e.storeAddr(added.ID))
}

// A pipe in the draft's place blocks the save, as a disk that hangs would.
func TestADiskThatHangsDelaysOnlyTheNewStore(t *testing.T) {
	e := newEnv(t, harness.Options{})
	draft := filepath.Join(e.sidecar.StateDir, "ports.json.new")
	e.NoError(syscall.Mkfifo(draft, 0o600))
	added, err := e.cluster.AddStore()
	e.NoError(err)
	client, lookup := e.dial(), make(chan error, 1)
	go func() {
		_, err := client.StoreAddr(e.ctx, added.ID)
		lookup <- err
	}()
	e.NoError(e.sidecar.PinStore(1, "avoided", time.Hour))
	time.Sleep(quietTime)
	for range 20 {
		e.Nil(e.openStream().ask(e.put(key)))
	}
	e.Empty(lookup, "the port was told before it was on disk")

	reader, err := os.Open(draft)
	e.NoError(err)
	e.NoError(os.Remove(draft))
	io.Copy(io.Discard, reader)
	reader.Close()
	<-lookup
	e.waitUntil("the store is served", func() bool {
		_, err := client.StoreAddr(e.ctx, added.ID)
		return err == nil
	})
}

func TestAStartWithoutStandardDescriptors(t *testing.T) {
	e := newEnv(t, harness.Options{Wrapper: []string{"sh", "-c", `exec "$@" <&- >&- 2>&-`, "sh"}})
	e.upgradeBySignal()
	e.requireServing()
	for fd := 1; fd <= 2; fd++ {
		target, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", e.sidecar.PID(), fd))
		e.NoError(err)
		e.Equal(os.DevNull, target)
	}
}

func TestALogThatNobodyReadsStopsNothing(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "log")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	reader, err := os.OpenFile(pipe, os.O_RDWR, 0)
	require.NoError(t, err)
	defer reader.Close()
	e := newEnv(t, harness.Options{Config: enforcing, Wrapper: []string{"sh", "-c", `exec "$@" 2>"$0"`, pipe}})
	overflow := func() {
		dropped := func() float64 {
			metrics, err := e.sidecar.Metrics()
			e.NoError(err)
			return metrics.Sum("tikv_sidecar_log_lines_dropped_total")
		}
		for before := dropped(); dropped() == before; e.NoError(e.ctx.Err()) {
			for range 500 {
				e.NoError(e.sidecar.PinStore(2, "trusted", time.Hour))
			}
		}
	}
	overflow()
	e.requireServing()
	e.NoError(e.sidecar.Reload(observing))

	e.NoError(reader.SetReadDeadline(time.Now().Add(testTimeout)))
	for lines := bufio.NewScanner(reader); !strings.Contains(lines.Text(), "lines were dropped"); {
		e.True(lines.Scan(), "the log never says that it has dropped lines")
	}
	overflow()
	e.upgradeBySignal()
	e.NoError(e.sidecar.Stop())
}
