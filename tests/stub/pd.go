// Package stub holds the least that a sidecar needs in order to put any gRPC server behind a store
// listener: a PD that advertises it, and a codec for talking to it.
package stub

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"google.golang.org/grpc"
)

// The stub cluster has one region, which covers every key and has a peer on every store.
const (
	ClusterID     = 7001
	RegionID      = 100
	LeaderStoreID = 1
)

// PD is a lone PD member whose cluster never changes.
type PD struct {
	pdpb.UnimplementedPDServer

	// Stores may be edited until the PD starts to serve.
	Stores []*metapb.Store

	member *pdpb.Member
}

// NewPD returns a PD that calls itself address and advertises the stores under the ids 1, 2 and
// so on.
func NewPD(address string, storeAddresses ...string) *PD {
	urls := []string{"http://" + address}
	pd := &PD{member: &pdpb.Member{Name: "stub", MemberId: 1, ClientUrls: urls, PeerUrls: urls}}
	for i, storeAddress := range storeAddresses {
		pd.Stores = append(pd.Stores, &metapb.Store{
			Id: uint64(i + 1), Address: storeAddress, Version: "8.5.0", NodeState: metapb.NodeState_Serving,
		})
	}
	return pd
}

// AdvertiseTLS makes the PD call itself by an https URL.
func (pd *PD) AdvertiseTLS() {
	urls := []string{strings.Replace(pd.member.ClientUrls[0], "http:", "https:", 1)}
	pd.member.ClientUrls, pd.member.PeerUrls = urls, urls
}

// Register adds the PD service to a server, which may have other services too.
func (pd *PD) Register(server *grpc.Server) { pdpb.RegisterPDServer(server, pd) }

// Serve serves in the background until stop is called.
func (pd *PD) Serve(listener net.Listener) (stop func()) {
	server := grpc.NewServer()
	pd.Register(server)
	go server.Serve(listener)
	return server.Stop
}

// LeaderContext returns the context that a client puts in a request to the region's leader.
func LeaderContext() *kvrpcpb.Context {
	return &kvrpcpb.Context{
		RegionId: RegionID, RegionEpoch: epoch(), Peer: peerOn(LeaderStoreID),
		MaxExecutionDurationMs: 20000, ClusterId: ClusterID,
	}
}

// GetMembers names this member as the leader.
func (pd *PD) GetMembers(context.Context, *pdpb.GetMembersRequest) (*pdpb.GetMembersResponse, error) {
	return &pdpb.GetMembersResponse{
		Header: header(), Members: []*pdpb.Member{pd.member}, Leader: pd.member, EtcdLeader: pd.member,
	}, nil
}

// GetAllStores lists the stores.
func (pd *PD) GetAllStores(context.Context, *pdpb.GetAllStoresRequest) (*pdpb.GetAllStoresResponse, error) {
	return &pdpb.GetAllStoresResponse{Header: header(), Stores: pd.Stores}, nil
}

// GetStore returns one store or, as PD does, an error in the header.
func (pd *PD) GetStore(_ context.Context, request *pdpb.GetStoreRequest) (*pdpb.GetStoreResponse, error) {
	response := &pdpb.GetStoreResponse{Header: header()}
	for _, store := range pd.Stores {
		if store.Id == request.StoreId {
			response.Store = store
			return response, nil
		}
	}
	response.Header.Error = &pdpb.Error{
		Type: pdpb.ErrorType_UNKNOWN, Message: fmt.Sprintf("invalid store ID %d, not found", request.StoreId),
	}
	return response, nil
}

// GetRegionByID returns the region, and an empty answer for any other id.
func (pd *PD) GetRegionByID(_ context.Context, request *pdpb.GetRegionByIDRequest) (*pdpb.GetRegionResponse, error) {
	response := &pdpb.GetRegionResponse{Header: header()}
	if request.RegionId == RegionID {
		response.Region, response.Leader = pd.region(), peerOn(LeaderStoreID)
	}
	return response, nil
}

// ScanRegions returns the region, which overlaps every range.
func (pd *PD) ScanRegions(context.Context, *pdpb.ScanRegionsRequest) (*pdpb.ScanRegionsResponse, error) {
	region, leader := pd.region(), peerOn(LeaderStoreID)
	return &pdpb.ScanRegionsResponse{
		Header:      header(),
		RegionMetas: []*metapb.Region{region},
		Leaders:     []*metapb.Peer{leader},
		Regions:     []*pdpb.Region{{Region: region, Leader: leader}},
	}, nil
}

func (pd *PD) region() *metapb.Region {
	region := &metapb.Region{Id: RegionID, RegionEpoch: epoch()}
	for _, store := range pd.Stores {
		region.Peers = append(region.Peers, peerOn(store.Id))
	}
	return region
}

func header() *pdpb.ResponseHeader { return &pdpb.ResponseHeader{ClusterId: ClusterID} }

func epoch() *metapb.RegionEpoch { return &metapb.RegionEpoch{ConfVer: 1, Version: 1} }

func peerOn(storeID uint64) *metapb.Peer {
	return &metapb.Peer{Id: RegionID + storeID, StoreId: storeID}
}
