package capture_test

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tikv-sidecar/tests/capture"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

const (
	testTimeout = 60 * time.Second
	// shortTTL keeps outages short, and still leaves a ghost time to show on a loaded machine.
	shortTTL = 4
	// longTTL outlasts a test, so that expiry cannot do the sidecar's work.
	longTTL = 600

	sharedAddress = "127.0.0.1:8300"
	otherAddress  = "127.0.0.1:8301"
)

// TestMain runs more tests at once than there are cores, since they mostly wait for leases.
func TestMain(m *testing.M) {
	flag.Set("test.parallel", "12") // The command line is parsed later, and wins.
	os.Exit(m.Run())
}

// env is a cluster whose capture keys are watched directly, and the path by which a test reaches it.
type env struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	cluster *cluster.Cluster
	sidecar *harness.Sidecar // Nil on the direct path.
	pd      []string         // The path's PD addresses.
	etcd    *clientv3.Client // Always direct.
	watcher *capture.Watcher
}

func newDirectEnv(t *testing.T) *env {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	c, err := cluster.Start(cluster.Config{Stores: 1, Regions: 1})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	e := &env{Assertions: require.New(t), t: t, ctx: ctx, cluster: c, pd: c.PDAddrs()}
	e.etcd, e.watcher = e.dial(), e.watch()
	return e
}

func newSidecarEnv(t *testing.T, flags ...string) *env {
	e := newDirectEnv(t)
	e.sidecar = e.startSidecar(flags...)
	e.pd = []string{e.sidecar.Addr}
	return e
}

func onBothPaths(t *testing.T, test func(e *env)) {
	t.Run("direct", func(t *testing.T) { test(newDirectEnv(t)) })
	t.Run("sidecar", func(t *testing.T) { test(newSidecarEnv(t)) })
}

// startSidecar uses two workers, so that a lease's connections can land on different ones.
func (e *env) startSidecar(flags ...string) *harness.Sidecar {
	sidecar, err := harness.Start(harness.Options{PD: e.cluster.PDAddrs(), Workers: 2, Args: flags})
	e.NoError(err)
	sidecar.CloseAfter(e.t)
	return sidecar
}

func (e *env) restartSidecar() {
	e.sidecar.Kill()
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitAlive())
}

func (e *env) dial() *clientv3.Client {
	client, err := capture.Dial(e.ctx, e.pd)
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

func (e *env) watch() *capture.Watcher {
	watcher, err := capture.Watch(e.ctx, e.pd)
	e.NoError(err)
	e.t.Cleanup(watcher.Close)
	return watcher
}

func (e *env) waitUntil(what string, done func() bool) {
	e.t.Helper()
	e.NoError(wait.Until(e.ctx, what, done))
}

// impatiently makes a call that cannot be answered, and returns its error.
func (e *env) impatiently(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(e.ctx, 500*time.Millisecond)
	defer cancel()
	return call(ctx)
}

func errorOf[Result any](_ Result, err error) error { return err }
