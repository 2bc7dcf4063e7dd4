package main

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"tikv-sidecar/tests/stub"
)

// placementDriver adds to the stub what a real client needs: timestamps and a layout's regions.
type placementDriver struct {
	*stub.PD
	layout layout

	mu   sync.Mutex
	last pdpb.Timestamp
}

var pdHeader = &pdpb.ResponseHeader{ClusterId: stub.ClusterID}

func (*placementDriver) GetClusterInfo(context.Context, *pdpb.GetClusterInfoRequest) (*pdpb.GetClusterInfoResponse, error) {
	return &pdpb.GetClusterInfoResponse{Header: pdHeader, ServiceModes: []pdpb.ServiceMode{pdpb.ServiceMode_PD_SVC_MODE}}, nil
}

func (p *placementDriver) Tso(stream pdpb.PD_TsoServer) error {
	return answerEach(stream.Recv, stream.Send, func(request *pdpb.TsoRequest) (*pdpb.TsoResponse, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if now := time.Now().UnixMilli(); now > p.last.Physical {
			p.last = pdpb.Timestamp{Physical: now}
		}
		p.last.Logical += int64(request.Count)
		last := p.last
		return &pdpb.TsoResponse{Header: pdHeader, Count: request.Count, Timestamp: &last}, nil
	})
}

func (p *placementDriver) GetRegion(_ context.Context, request *pdpb.GetRegionRequest) (*pdpb.GetRegionResponse, error) {
	return p.describe(p.layout.indexOfKey(request.RegionKey)), nil
}

func (p *placementDriver) GetRegionByID(_ context.Context, request *pdpb.GetRegionByIDRequest) (*pdpb.GetRegionResponse, error) {
	if index, exists := p.layout.indexOfID(request.RegionId); exists {
		return p.describe(index), nil
	}
	return &pdpb.GetRegionResponse{Header: pdHeader}, nil
}

func (p *placementDriver) describe(index int) *pdpb.GetRegionResponse {
	region := p.layout.region(index)
	return &pdpb.GetRegionResponse{Header: pdHeader, Region: region.Region, Leader: region.Leader}
}

// QueryRegion answers by key only, which is all that a client of an unchanging cluster asks.
func (p *placementDriver) QueryRegion(stream pdpb.PD_QueryRegionServer) error {
	return answerEach(stream.Recv, stream.Send, func(request *pdpb.QueryRegionRequest) (*pdpb.QueryRegionResponse, error) {
		response := &pdpb.QueryRegionResponse{Header: pdHeader, RegionsById: map[uint64]*pdpb.RegionResponse{}}
		for _, key := range request.Keys {
			region := p.layout.region(p.layout.indexOfKey(key))
			response.KeyIdMap = append(response.KeyIdMap, region.Region.Id)
			response.RegionsById[region.Region.Id] = &pdpb.RegionResponse{Region: region.Region, Leader: region.Leader}
		}
		return response, nil
	})
}

func (p *placementDriver) ScanRegions(_ context.Context, request *pdpb.ScanRegionsRequest) (*pdpb.ScanRegionsResponse, error) {
	return &pdpb.ScanRegionsResponse{Header: pdHeader, Regions: p.scan(request.StartKey, request.EndKey, request.Limit)}, nil
}

func (p *placementDriver) scan(start, end []byte, limit int32) (regions []*pdpb.Region) {
	for index := p.layout.indexOfKey(start); index < p.layout.Regions && (limit <= 0 || len(regions) < int(limit)); index++ {
		region := p.layout.region(index)
		if len(end) > 0 && bytes.Compare(region.Region.StartKey, end) >= 0 {
			break
		}
		regions = append(regions, region)
	}
	return regions
}

// emptyEtcd is where a client looks for the safe point of garbage collection.
type emptyEtcd struct {
	etcdserverpb.UnimplementedKVServer
}

func (*emptyEtcd) Range(context.Context, *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	return &etcdserverpb.RangeResponse{Header: &etcdserverpb.ResponseHeader{}}, nil
}
