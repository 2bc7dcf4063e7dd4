package e2e

import (
	"cmp"
	"context"
	"flag"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

const (
	testTimeout = 60 * time.Second

	// illStore is the store that the tests make ill. Store 2 follows it in every region it leads.
	illStore      = 1
	followerStore = 2
)

// env is a cluster, and the path by which one test reaches it.
type env struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	cluster *cluster.Cluster // Nil for a real cluster.
	sidecar *harness.Sidecar // Nil on the direct path.
	wire    *wire.Client

	clusterID uint64
	clusterPD []string
	keyPrefix string // Keeps a test apart from the other data of a real cluster.

	clientFiles, sidecarFiles certs.Files // Zero without TLS.
	sidecarHost               string      // The advertise-host, if there is one.
}

// TestMain runs more tests at once than there are cores, since most of their time is waiting.
func TestMain(m *testing.M) {
	flag.Set("test.parallel", "8") // The command line is parsed later, and wins.
	os.Exit(m.Run())
}

func newEnv(t *testing.T) *env {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return &env{Assertions: require.New(t), t: t, ctx: ctx}
}

func newDirectEnv(t *testing.T, config cluster.Config) *env {
	if realPD != "" {
		t.Skip("needs the simulated cluster")
	}
	c, err := cluster.Start(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	e := newEnv(t)
	e.cluster, e.clusterID, e.clusterPD = c, c.ID, c.PDAddrs()
	if config.TLS != nil {
		e.clientFiles, e.sidecarFiles = save(t, config.TLS.Issue(certs.ClientSpec)), save(t, config.TLS.Issue(certs.SidecarSpec))
	}
	e.redial()
	return e
}

func newSidecarEnv(t *testing.T, config cluster.Config, mode string) *env {
	return newDirectEnv(t, config).throughSidecar(mode)
}

func (e *env) throughSidecar(mode string, flags ...string) *env {
	return e.throughSidecarWith(harness.Options{Mode: mode, Args: flags})
}

func (e *env) throughSidecarWith(options harness.Options) *env {
	e.launchSidecarWith(options)
	e.NoError(e.sidecar.WaitReady())
	return e
}

// onBothPaths runs a test against a new cluster directly, and against another through a sidecar.
func onBothPaths(t *testing.T, config cluster.Config, test func(e *env)) {
	forEachPath(t, func(t *testing.T) *env { return newDirectEnv(t, config) }, test)
}

func forEachPath(t *testing.T, connect func(*testing.T) *env, test func(e *env), flags ...string) {
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		test(connect(t))
	})
	t.Run("sidecar", func(t *testing.T) {
		t.Parallel()
		test(connect(t).throughSidecar("enforce", flags...))
	})
}

// forEachCase runs a parallel subtest for each entry of a table.
func forEachCase[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func forEachTransport(t *testing.T, test func(t *testing.T, transport wire.Transport)) {
	for _, transport := range wire.Transports {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			test(t, transport)
		})
	}
}

func (e *env) launchSidecar(mode string) { e.launchSidecarWith(harness.Options{Mode: mode}) }

// launchSidecarWith uses two workers, so that what one learns has to reach the other.
func (e *env) launchSidecarWith(options harness.Options) {
	options.PD, options.Workers = e.clusterPD, 2
	if e.sidecarFiles != (certs.Files{}) {
		options.Args = append(e.sidecarFiles.Flags(), options.Args...)
	}
	if e.sidecarHost != "" {
		options.Args = append(options.Args, "--advertise-host", e.sidecarHost)
	}
	sidecar, err := harness.Launch(options)
	e.NoError(err)
	e.sidecar = sidecar
	sidecar.CloseAfter(e.t)
	e.redial()
}

// redial gives e.wire new connections, free of any reconnection backoff.
func (e *env) redial() {
	e.wire = wire.NewTLS(e.pdAddrs()[0], e.clusterID, e.clientTLS())
	e.t.Cleanup(e.wire.Close)
}

func (e *env) pdAddrs() []string {
	if e.sidecar != nil {
		host, port, _ := net.SplitHostPort(e.sidecar.Addr)
		return []string{net.JoinHostPort(cmp.Or(e.sidecarHost, host), port)}
	}
	return e.clusterPD
}

func (e *env) waitUntil(what string, done func() bool) {
	e.t.Helper()
	e.NoError(wait.Until(e.ctx, what, done))
}

// pause lets the cluster and the sidecar act for a while, for a test of what must not happen.
func (e *env) pause(duration time.Duration) { wait.Sleep(e.ctx, duration) }

// inBackground runs a call, which must assert nothing, and delivers its result.
func inBackground[Result any](call func() Result) <-chan Result {
	result := make(chan Result, 1)
	go func() { result <- call() }()
	return result
}
