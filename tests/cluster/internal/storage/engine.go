package storage

import (
	"context"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/testutils"
	"github.com/tikv/client-go/v2/tikvrpc"
)

// engine is client-go's mock TiKV, set up as one store with one region that holds every key. Its
// own cluster model searches regions one by one and has no elections, so only its storage is used.
type engine struct {
	*testutils.MockClient
	addr   string
	region *metapb.Region
}

func newEngine() (*engine, error) {
	client, cluster, _, err := testutils.NewMockTiKV("", nil)
	if err != nil {
		return nil, err
	}
	storeID, _, regionID := testutils.BootstrapWithSingleStore(cluster)
	region, _ := cluster.GetRegion(regionID)
	return &engine{MockClient: client, addr: cluster.GetStore(storeID).Address, region: region}, nil
}

// call runs a request in the engine's one region. The mock gives no error for a command it knows.
func call[Response any](e *engine, command tikvrpc.CmdType, request interface{ GetContext() *kvrpcpb.Context }) *Response {
	given := request.GetContext()
	response, err := e.SendRequest(context.Background(), e.addr, tikvrpc.NewRequest(command, request, kvrpcpb.Context{
		RegionId:       e.region.Id,
		RegionEpoch:    e.region.RegionEpoch,
		IsolationLevel: given.GetIsolationLevel(),
		ResolvedLocks:  given.GetResolvedLocks(),
	}), 0)
	if err != nil {
		panic(err)
	}
	return response.Resp.(*Response)
}
