package main

import (
	"fmt"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/oracle"

	"tikv-sidecar/tests/stub"
)

var requestHeader = &pdpb.RequestHeader{ClusterId: stub.ClusterID}

// timestamps asks for one at a time on a Tso stream, as PD's client does.
func timestamps(s *session, caller int) (operation, error) {
	conn, err := s.dial(s.address, caller%s.connections)
	if err != nil {
		return nil, err
	}
	stream, err := pdpb.NewPDClient(conn).Tso(s.ctx)
	if err != nil {
		return nil, err
	}
	request := &pdpb.TsoRequest{Header: requestHeader, Count: 1}
	var last uint64
	return func() error {
		_ = stream.Send(request) // Recv tells why it failed.
		answer, err := stream.Recv()
		if err != nil {
			return err
		}
		previous := last
		if last = oracle.ComposeTS(answer.Timestamp.GetPhysical(), answer.Timestamp.GetLogical()); last <= previous {
			return fmt.Errorf("the timestamp %d follows %d", last, previous)
		}
		return nil
	}, nil
}

func (s *session) pd() (pdpb.PDClient, error) {
	conn, err := s.dial(s.address, 0)
	return pdpb.NewPDClient(conn), err
}

// findStores asks PD, as a client does, where this path reaches the stores.
func (s *session) findStores() ([]string, error) {
	pd, err := s.pd()
	if err != nil {
		return nil, err
	}
	answer, err := pd.GetAllStores(s.ctx, &pdpb.GetAllStoresRequest{Header: requestHeader})
	if err != nil {
		return nil, err
	}
	if len(answer.Stores) != s.layout.Stores {
		return nil, fmt.Errorf("PD lists %d stores, not %d", len(answer.Stores), s.layout.Stores)
	}
	addresses := make([]string, len(answer.Stores))
	for _, store := range answer.Stores {
		addresses[store.Id-1] = store.Address
	}
	return addresses, nil
}

// scanAllRegions fills a client's cache, in pages of TiCDC's size.
func scanAllRegions(s *session) error {
	const pageLength = 1024
	pd, err := s.pd()
	if err != nil {
		return err
	}
	for first := 0; first < s.layout.Regions; first += pageLength {
		request := &pdpb.ScanRegionsRequest{Header: requestHeader, StartKey: s.layout.boundary(first), Limit: pageLength}
		page, err := pd.ScanRegions(s.ctx, request)
		if err != nil {
			return err
		}
		if want := min(pageLength, s.layout.Regions-first); len(page.Regions) != want {
			return fmt.Errorf("a scan lists %d regions, not %d", len(page.Regions), want)
		}
	}
	return nil
}

func (s *session) lookUpRegion(pd pdpb.PDClient, id uint64) error {
	answer, err := pd.GetRegionByID(s.ctx, &pdpb.GetRegionByIDRequest{Header: requestHeader, RegionId: id})
	if err == nil && answer.Region.GetId() != id {
		err = fmt.Errorf("asked for region %d, and got %q", id, answer)
	}
	return err
}
