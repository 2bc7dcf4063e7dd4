// Package workload runs several client-go clients side by side at a fixed arrival rate, checks every
// value, and times each operation as its caller feels it.
package workload

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	tikverr "github.com/tikv/client-go/v2/error"
	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/tikv"
	"github.com/tikv/client-go/v2/tikvrpc"
	"github.com/tikv/client-go/v2/txnkv"

	_ "tikv-sidecar/tests/harness/clients" // It quietens client-go.
)

// latest is the timestamp of an autocommit point get, which asks PD for none.
const latest = math.MaxUint64

// Settings are what a user may choose for a client. The zero value of each is client-go's default.
type Settings struct {
	Name        string
	PDAddrs     []string
	Keyspace    string // It implies API V2.
	ReadTimeout time.Duration
	ReplicaRead kv.ReplicaReadType
}

// Client is a transactional and a raw client on one path.
type Client struct {
	Settings
	txn      *txnkv.Client
	raw      *rawkv.Client
	attempts atomic.Int64
}

// Connect makes a client.
func Connect(ctx context.Context, settings Settings) (_ *Client, err error) {
	c := &Client{Settings: settings}
	api := kvrpcpb.APIVersion_V1
	if c.Keyspace != "" {
		api = kvrpcpb.APIVersion_V2
	}
	if c.txn, err = txnkv.NewClient(c.PDAddrs, txnkv.WithAPIVersion(api), txnkv.WithKeyspace(c.Keyspace)); err != nil {
		return nil, err
	}
	if c.raw, err = rawkv.NewClientWithOpts(ctx, c.PDAddrs, rawkv.WithAPIVersion(api), rawkv.WithKeyspace(c.Keyspace)); err != nil {
		return nil, errors.Join(err, c.txn.Close())
	}
	c.txn.SetTiKVClient(attemptCounter{c.txn.GetTiKVClient(), &c.attempts})
	// A raw client's transport can be replaced, but not read.
	codec := c.raw.GetPDClient().(*tikv.CodecPDClient).GetCodec()
	rawkv.ClientProbe{Client: c.raw}.SetRPCClient(attemptCounter{tikv.NewRPCClient(tikv.WithCodec(codec)), &c.attempts})
	return c, nil
}

// Attempts returns how many requests the client has sent for stores, its retries included.
func (c *Client) Attempts() int64 { return c.attempts.Load() }

// Close ends the client's connections.
func (c *Client) Close() error { return errors.Join(c.txn.Close(), c.raw.Close()) }

// get returns nil for a key that has no value.
func (c *Client) get(ctx context.Context, key []byte, timestamp uint64) ([]byte, error) {
	snapshot := c.txn.GetSnapshot(timestamp)
	snapshot.SetKVReadTimeout(c.ReadTimeout)
	snapshot.SetReplicaRead(c.ReplicaRead)
	entry, err := snapshot.Get(ctx, key)
	if tikverr.IsErrNotFound(err) {
		return nil, nil
	}
	return entry.Value, err
}

func (c *Client) getAtNewTimestamp(ctx context.Context, key []byte) ([]byte, error) {
	timestamp, err := c.txn.GetTimestamp(ctx)
	if err != nil {
		return nil, err
	}
	return c.get(ctx, key, timestamp)
}

func (c *Client) commit(ctx context.Context, key, value []byte) error {
	timestamp, err := c.txn.GetTimestamp(ctx) // Begin would ask without the context.
	if err != nil {
		return err
	}
	txn, err := c.txn.Begin(tikv.WithStartTS(timestamp))
	if err != nil {
		return err
	}
	if err := txn.Set(key, value); err != nil {
		return err
	}
	return txn.Commit(ctx)
}

type attemptCounter struct {
	tikv.Client
	attempts *atomic.Int64
}

func (a attemptCounter) SendRequest(ctx context.Context, addr string, request *tikvrpc.Request, timeout time.Duration) (*tikvrpc.Response, error) {
	a.attempts.Add(1)
	return a.Client.SendRequest(ctx, addr, request, timeout)
}
