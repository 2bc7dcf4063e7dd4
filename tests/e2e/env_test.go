package e2e

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/tikvrpc"
	"github.com/tikv/client-go/v2/txnkv"
	"github.com/tikv/client-go/v2/util"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

const (
	testTimeout  = 60 * time.Second
	pollInterval = 10 * time.Millisecond

	// illStore is the store that the tests make ill. Store 2 follows it in every region it leads.
	illStore      = 1
	followerStore = 2
)

// env is a cluster, and the path by which one test reaches it.
type env struct {
	*require.Assertions
	t       *testing.T
	ctx     context.Context
	cluster *cluster.Cluster
	sidecar *harness.Sidecar // Nil on the direct path.
	wire    *wire.Client
}

func newDirectEnv(t *testing.T, config cluster.Config) *env {
	c, err := cluster.Start(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	e := &env{Assertions: require.New(t), t: t, ctx: ctx, cluster: c}
	e.redial()
	return e
}

func newSidecarEnv(t *testing.T, config cluster.Config, mode string) *env {
	e := newDirectEnv(t, config)
	e.launchSidecar(mode)
	e.NoError(e.sidecar.WaitReady())
	return e
}

// onBothPaths runs a test against a new cluster directly, and against another through a sidecar.
func onBothPaths(t *testing.T, config cluster.Config, test func(e *env)) {
	t.Run("direct", func(t *testing.T) { test(newDirectEnv(t, config)) })
	t.Run("sidecar", func(t *testing.T) { test(newSidecarEnv(t, config, "enforce")) })
}

func forEachTransport(t *testing.T, test func(t *testing.T, transport wire.Transport)) {
	for _, transport := range wire.Transports {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			test(t, transport)
		})
	}
}

// launchSidecar uses two workers, so that what one learns has to reach the other.
func (e *env) launchSidecar(mode string) {
	sidecar, err := harness.Launch(harness.Options{PD: e.cluster.PDAddrs(), Mode: mode, Workers: 2})
	e.NoError(err)
	e.sidecar = sidecar
	e.t.Cleanup(func() {
		if err := sidecar.Close(); err != nil {
			e.t.Error(err)
		}
		if e.t.Failed() {
			e.t.Logf("the sidecar's log:\n%s", sidecar.Log())
		}
	})
	e.redial()
}

// redial gives e.wire new connections, free of any reconnection backoff.
func (e *env) redial() {
	e.wire = wire.New(e.pdAddrs()[0], e.cluster.ID)
	e.t.Cleanup(e.wire.Close)
}

func (e *env) pdAddrs() []string {
	if e.sidecar != nil {
		return []string{e.sidecar.Addr}
	}
	return e.cluster.PDAddrs()
}

func (e *env) rawClient() *rawkv.Client {
	client, err := clients.NewRaw(e.pdAddrs())
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

func (e *env) txnClient() *txnkv.Client {
	client, err := clients.NewTxn(e.pdAddrs())
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

// warmClient returns a raw client that has written, and so cached, every region of the ill store.
// Each key holds itself as its value.
func (e *env) warmClient() (*rawkv.Client, [][]byte) {
	client, keys := e.rawClient(), e.cluster.KeysLedBy(illStore)
	for _, key := range keys {
		e.NoError(client.Put(e.ctx, key, key))
	}
	return client, keys
}

// readBack reads keys that hold themselves, and returns how often the client slept meanwhile.
func (e *env) readBack(client *rawkv.Client, keys ...[]byte) (backoffs int64) {
	e.t.Helper()
	var details util.ExecDetails
	ctx := context.WithValue(e.ctx, util.ExecDetailsKey, &details)
	for _, key := range keys {
		value, err := client.Get(ctx, key)
		e.NoError(err)
		e.Equal(string(key), string(value))
	}
	return atomic.LoadInt64(&details.BackoffCount)
}

// storeAddr returns the address that a client on this path is given for a store.
func (e *env) storeAddr(storeID uint64) string {
	e.t.Helper()
	addr, err := e.wire.StoreAddr(e.ctx, storeID)
	e.NoError(err)
	return addr
}

// answer is the result of one attempt at a request.
type answer struct {
	response    any
	regionError *errorpb.Error
	failure     error // A transport failure.
}

func (a answer) served() bool { return a.failure == nil && a.regionError == nil }

func (a answer) String() string {
	return fmt.Sprintf("response {%v}, transport failure: %v", a.response, a.failure)
}

// attempt may be called from any goroutine.
func (e *env) attempt(ctx context.Context, addr string, transport wire.Transport, request *tikvrpc.Request) answer {
	response, err := e.wire.Send(ctx, addr, transport, request)
	if err != nil {
		return answer{failure: err}
	}
	regionError, _ := response.GetRegionError()
	return answer{response: response.Resp, regionError: regionError}
}

// send makes one attempt at the store that the request names. An answer must come: running into
// the test's own timeout does not count as a transport failure.
func (e *env) send(transport wire.Transport, request *tikvrpc.Request) answer {
	e.t.Helper()
	got := e.attempt(e.ctx, e.storeAddr(request.Peer.StoreId), transport, request)
	e.NoError(e.ctx.Err(), "%v was never answered", request.Type)
	return got
}

func (e *env) waitUntil(what string, done func() bool) {
	e.t.Helper()
	for !done() {
		e.NoError(e.ctx.Err(), "waiting until %s", what)
		time.Sleep(pollInterval)
	}
}

// waitForVerdict keeps reading from the ill store until the sidecar has put it in a state.
func (e *env) waitForVerdict(state string) {
	e.t.Helper()
	key, addr := cluster.Key(0, "key"), e.storeAddr(illStore)
	e.waitUntil("the store is "+state, func() bool {
		ctx, cancel := context.WithTimeout(e.ctx, 250*time.Millisecond)
		defer cancel()
		e.attempt(ctx, addr, wire.Unary, wire.RawGet(e.cluster.RequestContext(key, illStore), key))
		return e.stores()[illStore].State == state
	})
}

func (e *env) stores() map[uint64]harness.Store {
	stores, err := e.sidecar.Stores()
	e.NoError(err)
	return stores
}

func (e *env) metric(name string, labels ...string) int {
	metrics, err := e.sidecar.Metrics()
	e.NoError(err)
	return int(metrics.Sum("tikv_sidecar_"+name, labels...))
}

// requireNoIntervention holds trivially on the direct path.
func (e *env) requireNoIntervention() {
	e.t.Helper()
	if e.sidecar != nil {
		e.Zero(e.metric("interventions_total"), "the sidecar intervened")
	}
}

// clientRequests counts what clients, as opposed to the sidecar's probes, have sent to a store.
func (e *env) clientRequests(storeID uint64, command string, outcome cluster.Outcome) int {
	return e.cluster.CountRequests(cluster.Requests{Store: storeID, Command: command, Outcome: outcome, Agent: cluster.GoAgent})
}
