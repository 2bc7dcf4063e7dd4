package restart

import (
	"context"
	"crypto/tls"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

const (
	testTimeout = 90 * time.Second
	stores      = 5
	// quietTime is how long a test watches for what must not happen. A slow machine can only make
	// such a check pass wrongly.
	quietTime = 300 * time.Millisecond
)

var (
	modes = []string{"enforce", "observe", "passthrough"}
	// key lies in a region that store 1 leads.
	key = cluster.Key(0, "key")
	// endlessDrain makes an exit prove that the drain came to its own end.
	endlessDrain = []string{"--drain-timeout", "1h"}
)

// env is a cluster with a sidecar in front of it.
type env struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	cluster *cluster.Cluster
	sidecar *harness.Sidecar
	dialled []*wire.Client
	tls     *tls.Config // That of single requests. Nil for plaintext.
}

func TestMain(m *testing.M) {
	// Most of a test's time is waiting. The command line is parsed later, and wins.
	flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

// newEnv starts a sidecar with an endless drain, unless the options hold flags or a file.
func newEnv(t *testing.T, options harness.Options) *env {
	e := newCluster(t, cluster.Config{})
	e.launch(options)
	e.NoError(e.sidecar.WaitReady())
	return e
}

func newCluster(t *testing.T, config cluster.Config) *env {
	t.Parallel()
	e := &env{Assertions: require.New(t), t: t}
	config.Stores, config.ResolvedTSInterval = stores, 100*time.Millisecond
	var err error
	e.cluster, err = cluster.Start(config)
	e.NoError(err)
	t.Cleanup(e.cluster.Close)
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	e.ctx = ctx
	return e
}

func (e *env) launch(options harness.Options) {
	options.PD, options.Workers = e.cluster.PDAddrs(), 2
	if options.Args == nil && options.Config == "" {
		options.Args = endlessDrain
	}
	var err error
	e.sidecar, err = harness.Launch(options)
	e.NoError(err)
	e.sidecar.CloseAfter(e.t)
}

func inEachMode(t *testing.T, test func(e *env)) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) { test(newEnv(t, harness.Options{Mode: mode})) })
	}
}

func (e *env) waitUntil(what string, done func() bool) {
	e.t.Helper()
	e.NoError(wait.Until(e.ctx, what, done))
}

func (e *env) status() harness.Status {
	e.t.Helper()
	status, err := e.sidecar.Status()
	e.NoError(err)
	return status
}

func (e *env) stores() map[uint64]harness.Store {
	e.t.Helper()
	stores, err := e.sidecar.Stores()
	e.NoError(err)
	return stores
}

func (e *env) requireExit(process *child.Process, want int) {
	e.t.Helper()
	status, err := process.WaitExit(testTimeout)
	e.NoError(err)
	e.Equal(want, status, process.Output())
}

func (e *env) requireCleanExit() {
	e.t.Helper()
	status, err := e.sidecar.WaitExit()
	e.NoError(err)
	e.Zero(status)
}

// requireRefused runs a further process that must fail, and say why.
func (e *env) requireRefused(status int, cause string, flags ...string) {
	e.t.Helper()
	process, err := e.sidecar.LaunchAnother(flags...)
	e.NoError(err)
	e.requireExit(process, status)
	e.Regexp(cause, process.Output())
}

// unnoticed runs each event under load, and requires that no operation suffers.
func (e *env) unnoticed(events ...func()) {
	e.t.Helper()
	raw, err := clients.NewRaw([]string{e.sidecar.Addr})
	e.NoError(err)
	defer raw.Close()
	txn, err := clients.NewTxn([]string{e.sidecar.Addr})
	e.NoError(err)
	defer txn.Close()
	ctx, cancel := context.WithCancel(e.ctx)
	load := StartLoad(ctx, e.cluster, raw, txn, stores)
	defer load.Stop()
	defer cancel()

	e.NoError(load.WaitProgress(ctx, time.Now()))
	for _, event := range events {
		event()
		e.NoError(load.WaitProgress(ctx, time.Now()))
	}
	tally := load.Stop()
	e.Equal(Tally{Done: tally.Done, Longest: tally.Longest}, tally)
}
