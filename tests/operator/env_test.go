package operator

import (
	"context"
	"flag"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/stub"
)

const (
	// patience only turns a hang into a failure.
	patience = 90 * time.Second

	illStore   = 1
	soundStore = 2
)

var smallCluster = cluster.Config{Stores: 3, PDMembers: 1, Regions: 12, ManualElections: true}

// env is one test's host, with whichever of a cluster and a sidecar the test has started.
type env struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	pd      []string
	cluster *cluster.Cluster
	sidecar *harness.Sidecar
	wire    *wire.Client // It goes through the sidecar.
}

func TestMain(m *testing.M) {
	flag.Set("test.parallel", "6") // Most of the time is waiting. The command line still wins.
	os.Exit(m.Run())
}

func newEnv(t *testing.T) *env { return (&env{}).in(t) }

// in returns the same host for a subtest.
func (e env) in(t *testing.T) *env {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	e.Assertions, e.t, e.ctx = require.New(t), t, ctx
	return &e
}

// step runs a subtest that shares the cluster and the sidecar.
func (e *env) step(name string, test func(e *env)) {
	e.t.Run(name, func(t *testing.T) { test(e.in(t)) })
}

func (e *env) withCluster(config cluster.Config) *env {
	c, err := cluster.Start(config)
	e.NoError(err)
	e.t.Cleanup(c.Close)
	e.cluster, e.pd = c, c.PDAddrs()
	return e
}

// withSidecar uses two workers, so that what an operator changes has to reach both.
func (e *env) withSidecar(flags ...string) *env {
	e.launchSidecar(flags...)
	e.NoError(e.sidecar.WaitReady())
	clusterID := uint64(stub.ClusterID)
	if e.cluster != nil {
		clusterID = e.cluster.ID
	}
	e.wire = wire.New(e.sidecar.Addr, clusterID)
	e.t.Cleanup(e.wire.Close)
	return e
}

func (e *env) launchSidecar(flags ...string) {
	var err error
	e.sidecar, err = harness.Launch(harness.Options{PD: e.pd, Workers: 2, Args: flags})
	e.NoError(err)
	e.sidecar.CloseAfter(e.t)
}

func (e *env) reservePorts() *ports.Block {
	block, err := ports.Reserve()
	e.NoError(err)
	e.t.Cleanup(block.Release)
	return block
}

// unusedAddr refuses connections for as long as the test runs.
func (e *env) unusedAddr() string { return e.reservePorts().Addr(0) }

func (e *env) listenAt(addr string) net.Listener {
	listener, err := ports.Listen(addr)
	e.NoError(err)
	e.t.Cleanup(func() { listener.Close() })
	return listener
}

// writeFile returns the path of a file in a new directory.
func (e *env) writeFile(name, text string) string {
	path := filepath.Join(e.t.TempDir(), name)
	e.NoError(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (e *env) eventually(what string, holds func() bool) {
	e.t.Helper()
	e.NoError(wait.Until(e.ctx, what, holds))
}

func (e *env) awaitState(storeID uint64, states ...string) {
	e.t.Helper()
	_, err := e.sidecar.WaitState(storeID, states...)
	e.NoError(err)
}
