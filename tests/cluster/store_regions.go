package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/oracle"

	"tikv-sidecar/tests/cluster/internal/storage"
)

// checkRegion returns the request's region once this store may serve it, or a region error. It
// waits, as Raft would, while a replica read has no leader to ask or a write has no quorum.
func (s *Store) checkRegion(ctx context.Context, cmd command, request regionRequest) (Region, *errorpb.Error, error) {
	table, address := s.cluster.regions, request.GetContext()
	for {
		changed := table.Changed()
		region, refusal := s.checkAddress(cmd, request)
		if refusal != nil || (cmd.isRead && address.StaleRead) {
			return region, refusal, nil
		}
		if table.HasLivingLeader(region) && (cmd.isRead || table.HasQuorum(region)) {
			if region.Leader.StoreId == s.ID {
				return region, nil, nil
			}
			return region, nil, sleep(ctx, s.Faults().ApplyLag) // A follower catches up first.
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return region, nil, errAbandoned
		}
	}
}

// checkAddress makes TiKV's checks in TiKV's order: store, region, leader, peer, epoch.
func (s *Store) checkAddress(cmd command, request regionRequest) (Region, *errorpb.Error) {
	address := request.GetContext()
	regionID, asked := address.GetRegionId(), address.GetPeer()
	if asked.GetStoreId() != s.ID {
		return Region{}, &errorpb.Error{
			Message:       fmt.Sprintf("to store id %d, mine %d", asked.GetStoreId(), s.ID),
			StoreNotMatch: &errorpb.StoreNotMatch{RequestStoreId: asked.GetStoreId(), ActualStoreId: s.ID},
		}
	}
	region, hosted := s.cluster.regions.Contact(regionID, s.ID)
	if !hosted {
		return region, &errorpb.Error{
			Message:        fmt.Sprintf("region %d not found", regionID),
			RegionNotFound: &errorpb.RegionNotFound{RegionId: regionID},
		}
	}
	own := region.PeerOn(s.ID)
	staleRead := cmd.isRead && address.StaleRead
	replicaRead := cmd.isRead && address.ReplicaRead && region.Leader != nil
	switch {
	case region.Leader != own && !staleRead && !replicaRead:
		return region, &errorpb.Error{
			Message:   fmt.Sprintf("peer is not leader for region %d, leader may %v", regionID, region.Leader),
			NotLeader: &errorpb.NotLeader{RegionId: regionID, Leader: region.Leader},
		}
	case asked.Id != own.Id:
		return region, &errorpb.Error{
			Message:        fmt.Sprintf("mismatch peer id %d != %d", own.Id, asked.Id),
			MismatchPeerId: &errorpb.MismatchPeerId{RequestPeerId: asked.Id, StorePeerId: own.Id},
		}
	case address.RegionEpoch.GetVersion() != region.Meta.RegionEpoch.Version: // Reads and writes ignore conf_ver.
		return region, s.epochNotMatch(region)
	case staleRead && readTimestamp(request) > s.safeTS():
		return region, &errorpb.Error{
			Message:        "data is not ready",
			DataIsNotReady: &errorpb.DataIsNotReady{RegionId: regionID, PeerId: own.Id, SafeTs: s.safeTS()},
		}
	}
	return region, nil
}

// epochNotMatch lists the region and the neighbour that a split would have made.
func (s *Store) epochNotMatch(region Region) *errorpb.Error {
	current := []*metapb.Region{region.Meta}
	if left, ok := s.cluster.regions.LeftNeighbour(region); ok && left.PeerOn(s.ID) != nil {
		current = append(current, left.Meta)
	}
	return &errorpb.Error{
		Message:       fmt.Sprintf("EpochNotMatch current epoch of region %d is %v", region.Meta.Id, region.Meta.RegionEpoch),
		EpochNotMatch: &errorpb.EpochNotMatch{CurrentRegions: current},
	}
}

// safeTS is the latest timestamp at which the store serves stale reads.
func (s *Store) safeTS() uint64 { return oracle.GoTimeToTS(time.Now().Add(-s.Faults().ApplyLag)) }

// checkKeys returns the response to a request with a key outside its region or column family, or nil.
// A point read fails inside the snapshot, and so gets an ordinary error in place of a region error.
func checkKeys(cmd command, request any, region Region) any {
	if get, ok := request.(*kvrpcpb.RawGetRequest); ok && !slices.Contains([]string{"", "default", "lock", "write"}, get.Cf) {
		return &kvrpcpb.RawGetResponse{Error: "invalid cf name: " + get.Cf}
	}
	for _, key := range keysOf(request) {
		if !strings.HasPrefix(cmd.name, "Raw") {
			key = storage.EncodeKey(key)
		}
		if region.Contains(key) {
			continue
		}
		meta := region.Meta
		message := fmt.Sprintf("key %X is out of [region %d] [%X, %X)", key, meta.Id, meta.StartKey, meta.EndKey)
		switch request.(type) {
		case *kvrpcpb.RawGetRequest:
			return &kvrpcpb.RawGetResponse{Error: message}
		case *kvrpcpb.GetRequest:
			return &kvrpcpb.GetResponse{Error: &kvrpcpb.KeyError{Abort: message}}
		}
		return cmd.refusal(&errorpb.Error{
			Message:        message,
			KeyNotInRegion: &errorpb.KeyNotInRegion{Key: key, RegionId: meta.Id, StartKey: meta.StartKey, EndKey: meta.EndKey},
		})
	}
	return nil
}
