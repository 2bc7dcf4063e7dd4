package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/oracle"

	"tikv-sidecar/tests/cluster/internal/regions"
	"tikv-sidecar/tests/cluster/internal/storage"
)

// awaitRegion returns the request's region once this store may serve it, or a region error. It waits,
// as Raft would, while the raftstore is stalled, a read has no leader to ask or a write no quorum.
func (s *Store) awaitRegion(ctx context.Context, cmd command, request regionRequest) (Region, *errorpb.Error, error) {
	for {
		changed, now := s.cluster.regions.Changed(), s.condition.Load()
		region, refusal := s.checkAddress(request.GetContext())
		ready := false
		if refusal == nil && cmd.isRead {
			ready, refusal = s.checkLocalRead(region, request, now)
		}
		if !ready && refusal == nil && now.presence() == regions.Present {
			region = s.cluster.regions.Contact(region.Meta.Id, s.ID)
			ready, refusal = s.checkInRaftstore(region, cmd, request.GetContext(), now)
		}
		if ready || refusal != nil {
			return region, refusal, nil
		}
		select {
		case <-changed:
		case <-now.replaced:
		case <-ctx.Done():
			return region, nil, errAbandoned
		}
	}
}

// checkAddress makes the checks that need no raftstore, in TiKV's order: store, region, peer.
func (s *Store) checkAddress(address *kvrpcpb.Context) (Region, *errorpb.Error) {
	regionID, asked := address.GetRegionId(), address.GetPeer()
	region := s.cluster.regions.ByID(regionID)
	switch own := region.PeerOn(s.ID); {
	case asked.GetStoreId() != s.ID:
		return region, &errorpb.Error{
			Message:       fmt.Sprintf("to store id %d, mine %d", asked.GetStoreId(), s.ID),
			StoreNotMatch: &errorpb.StoreNotMatch{RequestStoreId: asked.GetStoreId(), ActualStoreId: s.ID},
		}
	case own == nil:
		return region, &errorpb.Error{
			Message:        fmt.Sprintf("region %d is missing", regionID),
			RegionNotFound: &errorpb.RegionNotFound{RegionId: regionID},
		}
	case asked.Id != own.Id:
		return region, &errorpb.Error{
			Message:        fmt.Sprintf("mismatch peer id %d != %d", asked.Id, own.Id),
			MismatchPeerId: &errorpb.MismatchPeerId{RequestPeerId: asked.Id, StorePeerId: own.Id},
		}
	}
	return region, nil
}

// checkLocalRead deals with the reads that skip the raftstore: stale ones, and a leader's within its lease.
func (s *Store) checkLocalRead(region Region, request regionRequest, now *condition) (ready bool, refusal *errorpb.Error) {
	table, address := s.cluster.regions, request.GetContext()
	if !hasEpochOf(region, address) {
		return false, nil
	}
	if address.StaleRead && readTimestamp(request) <= s.safeTS() {
		return true, nil
	}
	// A new leader must first apply an entry of its own term.
	if s.leads(region) && !(now.ApplyHangs && table.ElectedSince(region, now.unappliedSince)) && table.LeaderMayRead(region) {
		return true, nil
	}
	if address.StaleRead {
		return false, &errorpb.Error{
			Message:        "data is not ready",
			DataIsNotReady: &errorpb.DataIsNotReady{RegionId: region.Meta.Id, PeerId: address.Peer.Id, SafeTs: s.safeTS()},
		}
	}
	return false, nil
}

// checkInRaftstore checks the leader before the epoch, as TiKV does.
func (s *Store) checkInRaftstore(region Region, cmd command, address *kvrpcpb.Context, now *condition) (ready bool, refusal *errorpb.Error) {
	table := s.cluster.regions
	replicaRead := cmd.isRead && (address.StaleRead || address.ReplicaRead && region.Leader != nil)
	switch {
	case !s.leads(region) && !replicaRead:
		return false, &errorpb.Error{
			Message:   fmt.Sprintf("peer is not leader for region %d, leader may %v", region.Meta.Id, region.Leader),
			NotLeader: &errorpb.NotLeader{RegionId: region.Meta.Id, Leader: region.Leader},
		}
	case !hasEpochOf(region, address):
		return false, s.epochNotMatch(region)
	case cmd.isRead && now.ApplyHangs && table.WrittenSince(region, now.unappliedSince):
		return false, nil
	}
	return table.HasLivingLeader(region) && table.HasQuorum(region), nil
}

func (s *Store) leads(region Region) bool { return region.Leader.GetStoreId() == s.ID }

// hasEpochOf ignores conf_ver, as reads and writes do.
func hasEpochOf(region Region, address *kvrpcpb.Context) bool {
	return address.RegionEpoch.GetVersion() == region.Meta.RegionEpoch.Version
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
func (s *Store) safeTS() uint64 {
	now := s.condition.Load()
	return oracle.GoTimeToTS(cmp.Or(now.unappliedSince, time.Now()).Add(-now.ApplyLag))
}

// checkKeys returns the response to a request with a key outside its region or column family, or nil.
// A point read fails inside the snapshot, and so gets an ordinary error in place of a region error.
func (c Config) checkKeys(cmd command, request any, region Region) any {
	if get, ok := request.(*kvrpcpb.RawGetRequest); ok && get.Cf != "" {
		if c.isAPIV2() {
			return cmd.failure("cf is deprecated in API V2, cf name: " + get.Cf)
		} else if !slices.Contains([]string{"default", "lock", "write"}, get.Cf) {
			return cmd.failure("invalid cf name: " + get.Cf)
		}
	}
	for _, key := range keysOf(request) {
		if !cmd.isRaw() || c.isAPIV2() {
			key = storage.EncodeKey(key)
		}
		if region.Contains(key) {
			continue
		}
		meta := region.Meta
		message := fmt.Sprintf("key %X is out of [region %d] [%X, %X)", key, meta.Id, meta.StartKey, meta.EndKey)
		if cmd.name == "RawGet" || cmd.name == "Get" {
			return cmd.failure(message)
		}
		return cmd.refusal(&errorpb.Error{
			Message:        message,
			KeyNotInRegion: &errorpb.KeyNotInRegion{Key: key, RegionId: meta.Id, StartKey: meta.StartKey, EndKey: meta.EndKey},
		})
	}
	return nil
}
