package cluster

import (
	"context"
	"fmt"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
)

// pdService answers about members and stores here, and about regions and time in the files beside.
type pdService struct {
	pdpb.UnimplementedPDServer
	member  *PDMember
	cluster *Cluster
}

func (p *pdService) header() *pdpb.ResponseHeader {
	return &pdpb.ResponseHeader{ClusterId: p.cluster.ID}
}

func (p *pdService) GetMembers(context.Context, *pdpb.GetMembersRequest) (*pdpb.GetMembersResponse, error) {
	response := p.cluster.describeMembers()
	if p.member.isolated.Load() {
		response.Leader, response.EtcdLeader = nil, nil
	}
	return response, nil
}

func (c *Cluster) describeMembers() *pdpb.GetMembersResponse {
	leader := c.PDLeader().describe()
	response := &pdpb.GetMembersResponse{Header: &pdpb.ResponseHeader{ClusterId: c.ID}, Leader: leader, EtcdLeader: leader}
	for _, member := range c.PDMembers() {
		response.Members = append(response.Members, member.describe())
	}
	return response
}

func (p *pdService) GetClusterInfo(context.Context, *pdpb.GetClusterInfoRequest) (*pdpb.GetClusterInfoResponse, error) {
	return &pdpb.GetClusterInfoResponse{Header: p.header(), ServiceModes: []pdpb.ServiceMode{pdpb.ServiceMode_PD_SVC_MODE}}, nil
}

func (p *pdService) IsBootstrapped(context.Context, *pdpb.IsBootstrappedRequest) (*pdpb.IsBootstrappedResponse, error) {
	return &pdpb.IsBootstrappedResponse{Header: p.header(), Bootstrapped: true}, nil
}

func (p *pdService) GetGCSafePoint(context.Context, *pdpb.GetGCSafePointRequest) (*pdpb.GetGCSafePointResponse, error) {
	return &pdpb.GetGCSafePointResponse{Header: p.header()}, nil
}

func (p *pdService) GetStore(_ context.Context, request *pdpb.GetStoreRequest) (*pdpb.GetStoreResponse, error) {
	response := &pdpb.GetStoreResponse{Header: p.header()}
	if store := p.cluster.Store(request.StoreId); store != nil {
		response.Store, response.Stats = store.Meta(), &pdpb.StoreStats{StoreId: store.ID, SlowScore: p.cluster.scheduler.slowScoreOf(store.ID)}
	} else {
		message := fmt.Sprintf("invalid store ID %d, not found", request.StoreId)
		response.Header.Error = &pdpb.Error{Type: pdpb.ErrorType_UNKNOWN, Message: message}
	}
	return response, nil
}

func (p *pdService) GetAllStores(_ context.Context, request *pdpb.GetAllStoresRequest) (*pdpb.GetAllStoresResponse, error) {
	response := &pdpb.GetAllStoresResponse{Header: p.header()}
	for _, store := range p.cluster.Stores() {
		if meta := store.Meta(); meta.State != metapb.StoreState_Tombstone || !request.ExcludeTombstoneStores {
			response.Stores = append(response.Stores, meta)
		}
	}
	return response, nil
}
