package cluster

import (
	"context"

	"github.com/pingcap/kvproto/pkg/debugpb"
	"github.com/pingcap/kvproto/pkg/raft_serverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// debugService has threads of its own, so it answers whatever the read pools and the raftstore do.
type debugService struct {
	debugpb.UnimplementedDebugServer
	store *Store
}

func (d *debugService) GetStoreInfo(context.Context, *debugpb.GetStoreInfoRequest) (*debugpb.GetStoreInfoResponse, error) {
	return &debugpb.GetStoreInfoResponse{StoreId: d.store.ID}, nil
}

func (d *debugService) RegionInfo(ctx context.Context, request *debugpb.RegionInfoRequest) (*debugpb.RegionInfoResponse, error) {
	if err := d.store.waitWhile(ctx, func(f Faults) bool { return f.DebugHangs }); err != nil {
		return nil, err
	}
	c := d.store.cluster
	if c.regions.ByID(request.RegionId).PeerOn(d.store.ID) == nil {
		return nil, status.Errorf(codes.NotFound, "info for region %d", request.RegionId)
	}
	last, applied := c.backlog.progress(request.RegionId, d.store)
	return &debugpb.RegionInfoResponse{
		RaftLocalState: &raft_serverpb.RaftLocalState{LastIndex: last},
		RaftApplyState: &raft_serverpb.RaftApplyState{AppliedIndex: applied},
	}, nil
}
