package cluster

import (
	"context"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster/internal/regions"
)

func (p *pdService) directory() *regions.Directory { return &p.cluster.regions.Directory }

func (p *pdService) regionResponse(region Region) (*pdpb.GetRegionResponse, error) {
	return &pdpb.GetRegionResponse{Header: p.header(), Region: region.Meta, Leader: region.Leader}, nil
}

func (p *pdService) GetRegion(_ context.Context, request *pdpb.GetRegionRequest) (*pdpb.GetRegionResponse, error) {
	return p.regionResponse(p.directory().ByKey(request.RegionKey))
}

func (p *pdService) GetPrevRegion(_ context.Context, request *pdpb.GetRegionRequest) (*pdpb.GetRegionResponse, error) {
	return p.regionResponse(p.directory().BeforeKey(request.RegionKey))
}

func (p *pdService) GetRegionByID(_ context.Context, request *pdpb.GetRegionByIDRequest) (*pdpb.GetRegionResponse, error) {
	return p.regionResponse(p.directory().ByID(request.RegionId))
}

func (p *pdService) ScanRegions(_ context.Context, request *pdpb.ScanRegionsRequest) (*pdpb.ScanRegionsResponse, error) {
	response := &pdpb.ScanRegionsResponse{Header: p.header()}
	for _, region := range p.directory().Scan(request.StartKey, request.EndKey, int(request.Limit)) {
		response.RegionMetas = append(response.RegionMetas, region.Meta)
		response.Leaders = append(response.Leaders, region.Leader)
		response.Regions = append(response.Regions, &pdpb.Region{Region: region.Meta, Leader: region.Leader})
	}
	return response, nil
}

func (p *pdService) BatchScanRegions(_ context.Context, request *pdpb.BatchScanRegionsRequest) (*pdpb.BatchScanRegionsResponse, error) {
	response := &pdpb.BatchScanRegionsResponse{Header: p.header()}
	limit := int(request.Limit)
	var lastID uint64 // Neighbouring ranges may share a region, which is listed once.
	for _, keys := range request.Ranges {
		for _, region := range p.directory().Scan(keys.StartKey, keys.EndKey, limit) {
			if region.Meta.Id == lastID {
				continue
			}
			lastID = region.Meta.Id
			response.Regions = append(response.Regions, &pdpb.Region{Region: region.Meta, Leader: region.Leader})
			if len(response.Regions) == limit {
				return response, nil
			}
		}
	}
	return response, nil
}

// QueryRegion is answered by followers too, so a stream does not show that its member has lost the
// leadership.
func (p *pdService) QueryRegion(stream pdpb.PD_QueryRegionServer) error {
	return answerEach(stream.Recv, stream.Send, func(request *pdpb.QueryRegionRequest) (*pdpb.QueryRegionResponse, error) {
		p.member.countCall(stream.Context(), "QueryRegion")
		if err := p.cluster.checkClusterID(request.Header); err != nil {
			return nil, err
		}
		response := &pdpb.QueryRegionResponse{Header: p.header(), RegionsById: map[uint64]*pdpb.RegionResponse{}}
		list := func(region Region) uint64 {
			if region.Meta != nil {
				response.RegionsById[region.Meta.Id] = &pdpb.RegionResponse{Region: region.Meta, Leader: region.Leader}
			}
			return region.Meta.GetId()
		}
		for _, key := range request.Keys {
			response.KeyIdMap = append(response.KeyIdMap, list(p.directory().ByKey(key)))
		}
		for _, key := range request.PrevKeys {
			response.PrevKeyIdMap = append(response.PrevKeyIdMap, list(p.directory().BeforeKey(key)))
		}
		for _, id := range request.Ids {
			if list(p.directory().ByID(id)) == 0 {
				response.RegionsById[id] = &pdpb.RegionResponse{}
			}
		}
		return response, nil
	})
}
