// Package wire sends single requests to PD and to stores. A real client hides what it was told
// behind its cache and its retries; this one has neither, so a test sees each answer.
package wire

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"sync"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Transport is how a request travels to a store.
type Transport string

// The transports of TiKV.
const (
	Unary Transport = "unary"
	Batch Transport = "batch"
)

// Transports lists every Transport.
var Transports = []Transport{Unary, Batch}

// Client talks to one PD address, and to stores at the addresses that it advertises.
type Client struct {
	PD     pdpb.PDClient
	PDConn *grpc.ClientConn
	Header *pdpb.RequestHeader

	options []grpc.DialOption

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

// New returns a client for a cluster. It connects at the first call.
func New(pdAddr string, clusterID uint64) *Client { return NewTLS(pdAddr, clusterID, nil) }

// NewTLS is New over TLS, unless the configuration is nil.
func NewTLS(pdAddr string, clusterID uint64, config *tls.Config, options ...grpc.DialOption) *Client {
	c := &Client{Header: &pdpb.RequestHeader{ClusterId: clusterID}, conns: map[string]*grpc.ClientConn{}}
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	c.options = append(options, grpc.WithTransportCredentials(security),
		grpc.WithDisableRetry(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	c.PDConn = c.Conn(pdAddr)
	c.PD = pdpb.NewPDClient(c.PDConn)
	return c
}

// Close closes every connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
}

// Conn returns the client's connection to an address.
func (c *Client) Conn(addr string) *grpc.ClientConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns[addr] == nil {
		conn, err := grpc.NewClient("passthrough:///"+addr, c.options...)
		if err != nil {
			panic(err) // Only invalid options fail before the first call.
		}
		c.conns[addr] = conn
	}
	return c.conns[addr]
}

// StoreAddr asks PD for a store's address.
func (c *Client) StoreAddr(ctx context.Context, storeID uint64) (string, error) {
	response, err := c.PD.GetStore(ctx, &pdpb.GetStoreRequest{Header: c.Header, StoreId: storeID})
	if err == nil && response.Store == nil {
		err = fmt.Errorf("no store %d: %v", storeID, response.Header.GetError())
	}
	return response.GetStore().GetAddress(), err
}

// Send makes one attempt at a request. An error is what client-go would take for a transport
// failure: a gRPC status, or a batched answer with no command in it.
func (c *Client) Send(ctx context.Context, addr string, transport Transport, request *tikvrpc.Request) (*tikvrpc.Response, error) {
	if transport == Unary {
		tikvrpc.AttachContext(request, request.Context)
		return tikvrpc.CallRPC(ctx, tikvpb.NewTikvClient(c.Conn(addr)), request)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.OpenStream(ctx, addr)
	if err != nil {
		return nil, err
	}
	const id = 7
	stream.Send(id, request)
	reply, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	if reply.ID != id || len(stream.unread) > 0 {
		panic(fmt.Sprintf("request %d was answered with %v and %v", id, reply, stream.unread))
	}
	return reply.Response, reply.Failure
}

// RawGet builds a raw read.
func RawGet(address kvrpcpb.Context, key []byte) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdRawGet, &kvrpcpb.RawGetRequest{Key: key}, address)
}

// RawPut builds a raw write.
func RawPut(address kvrpcpb.Context, key []byte, value string) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdRawPut, &kvrpcpb.RawPutRequest{Key: key, Value: []byte(value)}, address)
}

// Get builds a snapshot read.
func Get(address kvrpcpb.Context, key []byte, ts uint64) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdGet, &kvrpcpb.GetRequest{Key: key, Version: ts}, address)
}

// The types of Coprocessor requests.
const (
	DAG      = 103 // It carries a query plan.
	Checksum = 105
)

// Coprocessor builds a request for the range that holds only the key.
func Coprocessor(address kvrpcpb.Context, key []byte, ts uint64) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdCop, &coprocessor.Request{
		Tp: DAG, StartTs: ts, Ranges: []*coprocessor.KeyRange{{Start: key, End: kv.NextKey(key)}},
	}, address)
}

// Prewrite builds the first phase of a transaction that puts one key.
func Prewrite(address kvrpcpb.Context, key []byte, value string, startTS uint64) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdPrewrite, &kvrpcpb.PrewriteRequest{
		Mutations:   []*kvrpcpb.Mutation{{Op: kvrpcpb.Op_Put, Key: key, Value: []byte(value)}},
		PrimaryLock: key, StartVersion: startTS, LockTtl: 60_000,
	}, address)
}

// Commit builds the second phase of such a transaction.
func Commit(address kvrpcpb.Context, key []byte, startTS uint64) *tikvrpc.Request {
	return tikvrpc.NewRequest(tikvrpc.CmdCommit, &kvrpcpb.CommitRequest{
		Keys: [][]byte{key}, StartVersion: startTS, CommitVersion: startTS + 1,
	}, address)
}
