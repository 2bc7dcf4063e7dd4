package cdc

import (
	"cmp"
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

const (
	illStore = 1
	// quietTime is how long a test watches for what must not happen. A slow machine can only make
	// such a check pass wrongly.
	quietTime = 500 * time.Millisecond
)

// key lies in a region that store 1 leads, and that stores 2 and 3 follow.
var key = cluster.Key(0, "key")

// env is a cluster, and the path by which one test reaches it.
type env struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	config  cluster.Config
	cluster *cluster.Cluster
	sidecar *harness.Sidecar // Nil on the direct path.
	pdAddrs []string
	wire    *wire.Client
}

// TestMain runs more tests at once than there are cores, since most of their time is waiting.
func TestMain(m *testing.M) {
	flag.Set("test.parallel", "12") // The command line is parsed later, and wins.
	os.Exit(m.Run())
}

// onBothPaths runs a test against a new cluster directly, and against another through a sidecar.
// Leaders move only when the test moves them.
func onBothPaths(t *testing.T, config cluster.Config, test func(e *env)) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) { test(newEnv(t, config)) })
	t.Run("sidecar", func(t *testing.T) { test(newEnv(t, config).throughSidecar()) })
}

func forEachModel(t *testing.T, config cluster.Config, test func(e *env, model Model)) {
	t.Parallel()
	for _, model := range []Model{Legacy, Current} {
		t.Run(string(model), func(t *testing.T) { onBothPaths(t, config, func(e *env) { test(e, model) }) })
	}
}

func newEnv(t *testing.T, config cluster.Config) *env {
	t.Parallel()
	config.ManualElections = true
	config.ResolvedTSInterval = cmp.Or(config.ResolvedTSInterval, 100*time.Millisecond)
	config.Regions = cmp.Or(config.Regions, 20)
	c, err := cluster.Start(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
	t.Cleanup(cancel)
	e := &env{Assertions: require.New(t), t: t, ctx: ctx, config: config, cluster: c}
	return e.connect(c.PDAddrs())
}

// throughSidecar uses two workers, so that what one learns has to reach the other.
func (e *env) throughSidecar() *env {
	sidecar, err := harness.Start(harness.Options{PD: e.pdAddrs, Workers: 2})
	e.NoError(err)
	e.sidecar = sidecar
	sidecar.CloseAfter(e.t)
	return e.connect([]string{sidecar.Addr})
}

func (e *env) connect(pdAddrs []string) *env {
	e.pdAddrs, e.wire = pdAddrs, wire.New(pdAddrs[0], e.cluster.ID)
	e.t.Cleanup(e.wire.Close)
	return e
}

func (e *env) isDirect() bool { return e.sidecar == nil }

func (e *env) ill() *cluster.Store { return e.cluster.Store(illStore) }

func (e *env) waitUntil(what string, done func() bool) {
	e.t.Helper()
	e.NoError(wait.Until(e.ctx, what, done))
}

func (e *env) metric(name string, labels ...string) int {
	metrics, err := e.sidecar.Metrics()
	e.NoError(err)
	return int(metrics.Sum("tikv_sidecar_cdc_"+name, labels...))
}

// requireMoved waits for the count, since a metric may follow what it counts.
func (e *env) requireMoved(count int, labels ...string) {
	e.t.Helper()
	if !e.isDirect() {
		moved := func() int { return e.metric("subscriptions_moved_total", labels...) }
		e.waitUntil("the moves are counted", func() bool { return moved() >= count })
		e.Equal(count, moved())
	}
}

func (e *env) commit(key, value []byte) uint64 {
	write, err := e.cluster.Prewrite(key, value)
	e.NoError(err)
	commitTS, err := write.Commit()
	e.NoError(err)
	return commitTS
}

func (e *env) startClient(model Model, startTS uint64) *Client {
	client, err := Start(e.ctx, model, e.pdAddrs, startTS)
	e.NoError(err)
	e.t.Cleanup(client.Close)
	return client
}

// replication is a model client that follows a writer.
type replication struct {
	*Client
	env    *env
	writer *Writer
}

func (e *env) replicate(model Model) replication {
	startTS := e.cluster.Now()
	writer := StartWriter(e.cluster, e.config.Regions)
	e.t.Cleanup(func() { writer.Stop() })
	return replication{e.startClient(model, startTS), e, writer}
}

// requireComplete lets the client catch up under writes, and then checks all that it has received.
func (r replication) requireComplete() {
	e := r.env
	e.t.Helper()
	e.NoError(r.WaitResolved(e.ctx, e.cluster.Now()))
	audit, err := r.Audit(e.ctx, r.writer)
	e.NoError(err)
	e.requireIntact(audit)
}

func (e *env) requireIntact(audit Audit) {
	e.t.Helper()
	e.Positive(audit.Committed)
	e.Equal(Audit{Committed: audit.Committed}, audit)
}
