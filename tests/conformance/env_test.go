package conformance

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/oracle"
	"github.com/tikv/client-go/v2/util/codec"
	pd "github.com/tikv/pd/client"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/testbed"
)

// Each state begins with sound stores, and these roles in the regions of env.rawKey and env.txnKey.
const leader, follower, otherFollower = 1, 2, 3

const (
	regions    = 6
	stateLimit = 2 * time.Minute
)

type state struct {
	name  string
	check func(*env)
}

// env goes on after a wrong answer, so that one run on real servers shows every difference.
type env struct {
	*assert.Assertions
	t       *testing.T
	ctx     context.Context
	cluster *testbed.Cluster
	pd      pd.Client
	wire    *wire.Client

	rawKey, txnKey []byte // As a store sees them. No other state uses them.
}

func runStates(t *testing.T, options testbed.Options, states []state) {
	options.Binaries, options.Regions, options.QuickElections = os.Getenv("SIDECAR_TEST_REAL"), regions, true
	c, err := testbed.Start(t.Context(), options)
	skipIfUnavailable(t, err)
	defer func() { assert.NoError(t, c.Close()) }()
	t.Log(c.Describe())
	pdClient, err := clients.NewPDTLS(c.PDAddrs(), certs.Files{})
	require.NoError(t, err)
	defer pdClient.Close()
	for _, s := range states {
		t.Run(s.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), stateLimit)
			defer cancel()
			e := &env{Assertions: assert.New(t), t: t, ctx: ctx, cluster: c, pd: pdClient}
			e.wire = wire.New(c.PDAddrs()[0], pdClient.GetClusterID(ctx))
			defer e.wire.Close()
			e.chooseKeys(s.name)
			e.restore()
			s.check(e)
		})
	}
}

func skipIfUnavailable(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, harness.ErrUnavailable) {
		t.Skip(err)
	}
	require.NoError(t, err)
}

func (e *env) must(err error) {
	e.t.Helper()
	require.NoError(e.t, err)
}

func (e *env) waitUntil(what string, done func() bool) {
	e.t.Helper()
	e.must(wait.Until(e.ctx, what, done))
}

func (e *env) chooseKeys(name string) {
	e.rawKey, e.txnKey = cluster.Key(3, name+"/raw"), cluster.Key(3, name+"/txn")
	if e.cluster.Options.APIV2 {
		keyspace, err := e.pd.LoadKeyspace(e.ctx, testbed.Keyspace)
		e.must(err)
		id := []byte{byte(keyspace.Id >> 16), byte(keyspace.Id >> 8), byte(keyspace.Id)}
		e.rawKey, e.txnKey = slices.Concat([]byte("r"), id, e.rawKey), slices.Concat([]byte("x"), id, e.txnKey)
	}
}

// restore undoes whatever the last state has left.
func (e *env) restore() {
	for store := 1; store <= testbed.Stores; store++ {
		e.heal(store)
	}
	for _, key := range [][]byte{e.rawKey, e.txnKey} {
		e.moveLeader(key, leader)
	}
}

func (e *env) strike(store int, fault testbed.Fault) {
	e.t.Helper()
	skipIfUnavailable(e.t, e.cluster.Supports(fault))
	e.must(e.cluster.Strike(store, fault))
}

func (e *env) heal(store int) { e.must(e.cluster.Heal(e.ctx, store)) }

// moveLeader returns once both followers name the new leader.
func (e *env) moveLeader(key []byte, store int) {
	e.waitUntil("the leader has moved", func() bool {
		for asked := 1; asked <= testbed.Stores; asked++ {
			got := e.ask(asked, e.probe(e.at(asked, key)))
			if asked == store && got.kind != failed || asked != store && got != hintTo(store) {
				e.must(e.cluster.TransferLeader(e.ctx, e.at(store, key).RegionId, store))
				e.must(wait.Sleep(e.ctx, 100*time.Millisecond))
				return false
			}
		}
		return true
	})
}

// at addresses a store's replica of the key's region.
func (e *env) at(store int, key []byte) kvrpcpb.Context {
	region, err := e.pd.GetRegion(e.ctx, codec.EncodeBytes(nil, key))
	e.must(err)
	address := kvrpcpb.Context{RegionId: region.Meta.Id, RegionEpoch: region.Meta.RegionEpoch}
	for _, peer := range region.Meta.Peers {
		if peer.StoreId == e.cluster.StoreID(store) {
			address.Peer = peer
		}
	}
	if e.cluster.Options.APIV2 {
		address.ApiVersion = kvrpcpb.APIVersion_V2
	}
	return address
}

func (e *env) leaderAtPD(key []byte) int {
	region, err := e.pd.GetRegion(e.ctx, codec.EncodeBytes(nil, key))
	e.must(err)
	return e.storeNumber(region.Leader.GetStoreId())
}

// storeNumber is 0 for an id that no store has.
func (e *env) storeNumber(id uint64) int {
	for store := 1; store <= testbed.Stores; store++ {
		if e.cluster.StoreID(store) == id {
			return store
		}
	}
	return 0
}

func (e *env) now() uint64 {
	physical, logical, err := e.pd.GetTS(e.ctx)
	e.must(err)
	return oracle.ComposeTS(physical, logical)
}

func (e *env) pdMember(member int) pdpb.PDClient {
	return pdpb.NewPDClient(e.wire.Conn(e.cluster.PDAddrs()[member-1]))
}
