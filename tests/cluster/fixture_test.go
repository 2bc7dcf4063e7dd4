package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

// key lies in a region that store 1 leads, and that stores 2 and 3 follow.
var key = cluster.Key(0, "key")

type fixture struct {
	*require.Assertions
	*cluster.Cluster
	ctx  context.Context
	wire *wire.Client
}

func start(t *testing.T, config cluster.Config) fixture {
	c, err := cluster.Start(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	client := wire.New(c.PDAddrs()[0], c.ID)
	t.Cleanup(client.Close)
	return fixture{require.New(t), c, ctx, client}
}

func (f fixture) try(ctx context.Context, request *tikvrpc.Request) (*tikvrpc.Response, error) {
	return f.wire.Send(ctx, f.Store(request.Peer.StoreId).Addr(), wire.Batch, request)
}

// send returns the request's region error, if any.
func (f fixture) send(request *tikvrpc.Request) *errorpb.Error {
	response, err := f.try(f.ctx, request)
	f.NoError(err)
	regionError, _ := response.GetRegionError()
	return regionError
}

// requireNoAnswer can only pass wrongly on a slow machine, never fail.
func (f fixture) requireNoAnswer(request *tikvrpc.Request) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
	_, err := f.try(ctx, request)
	f.ErrorContains(err, context.Canceled.Error())
}

func (f fixture) read(storeID uint64) *tikvrpc.Request {
	return wire.RawGet(f.RequestContext(key, storeID), key)
}

func (f fixture) write(storeID uint64) *tikvrpc.Request {
	return wire.RawPut(f.RequestContext(key, storeID), key, "value")
}

func (f fixture) leaderAtPD() uint64 {
	response, err := f.wire.PD.GetRegion(f.ctx, &pdpb.GetRegionRequest{Header: f.wire.Header, RegionKey: key})
	f.NoError(err)
	return response.Leader.GetStoreId()
}

func (f fixture) waitUntil(what string, done func() bool) {
	f.NoError(wait.Until(f.ctx, what, done))
}
