package cluster_test

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
)

func TestFormerPDLeaderNamesItsSuccessorAndRefusesTheRest(t *testing.T) {
	f := start(t, cluster.Config{})
	tso, err := f.wire.PD.Tso(f.ctx)
	f.NoError(err)
	nextTimestamp := func() error {
		tso.Send(&pdpb.TsoRequest{Header: f.wire.Header, Count: 1})
		_, err := tso.Recv()
		return err
	}
	f.NoError(nextTimestamp())

	f.SetPDLeader(f.PDMembers()[1])
	f.ErrorContains(nextTimestamp(), "not leader")
	_, err = f.wire.StoreAddr(f.ctx, 1)
	f.Equal(codes.Unavailable, status.Code(err))
	f.ErrorContains(err, "not leader")
	members, err := f.wire.PD.GetMembers(f.ctx, &pdpb.GetMembersRequest{})
	f.NoError(err)
	f.Equal("pd-2", members.Leader.Name)
}

func TestPDLeadershipNeedsMostMembers(t *testing.T) {
	f := start(t, cluster.Config{})
	members := f.PDMembers()
	members[0].SetSilent(true)
	f.Same(members[1], f.PDLeader())
	members[1].Stop()
	f.Nil(f.PDLeader())
	members[0].SetSilent(false)
	f.EqualValues(1, f.leaderAtPD())
}

func TestPDRefusesAnotherClustersID(t *testing.T) {
	f := start(t, cluster.Config{})
	_, err := f.wire.PD.GetAllStores(f.ctx, &pdpb.GetAllStoresRequest{Header: &pdpb.RequestHeader{ClusterId: 1}})
	f.ErrorContains(err, "mismatch cluster id")
}

func TestPDScansAndFindsNeighbours(t *testing.T) {
	f := start(t, cluster.Config{})
	idOf := func(index int) uint64 { return f.RegionOf(cluster.Key(index, "")).Meta.Id }
	idsOf := func(regions []*pdpb.Region) (ids []uint64) {
		for _, region := range regions {
			ids = append(ids, region.Region.Id)
		}
		return ids
	}
	scan, err := f.wire.PD.ScanRegions(f.ctx, &pdpb.ScanRegionsRequest{Header: f.wire.Header, StartKey: cluster.Key(18, ""), Limit: 5})
	f.NoError(err)
	f.Equal([]uint64{idOf(18), idOf(19)}, idsOf(scan.Regions))

	batch, err := f.wire.PD.BatchScanRegions(f.ctx, &pdpb.BatchScanRegionsRequest{Header: f.wire.Header, Limit: 3, Ranges: []*pdpb.KeyRange{
		{StartKey: cluster.Key(1, "a"), EndKey: cluster.Key(2, "a")}, {StartKey: cluster.Key(2, "b")},
	}})
	f.NoError(err)
	f.Equal([]uint64{idOf(1), idOf(2), idOf(3)}, idsOf(batch.Regions))

	previous, err := f.wire.PD.GetPrevRegion(f.ctx, &pdpb.GetRegionRequest{Header: f.wire.Header, RegionKey: cluster.Key(19, "")})
	f.NoError(err)
	f.Equal(idOf(18), previous.Region.GetId())
}

func TestPDRestartKeepsEtcdsDataAndBeginsANewTerm(t *testing.T) {
	f := start(t, cluster.Config{})
	kv := etcdserverpb.NewKVClient(f.wire.PDConn)
	put, err := kv.Put(f.ctx, &etcdserverpb.PutRequest{Key: key, Value: key})
	f.NoError(err)

	f.StopPD()
	f.Nil(f.PDLeader())
	_, err = kv.Range(f.ctx, &etcdserverpb.RangeRequest{Key: key})
	f.Equal(codes.Unavailable, status.Code(err))

	f.NoError(f.StartPD())
	found, err := kv.Range(f.ctx, &etcdserverpb.RangeRequest{Key: key}, grpc.WaitForReady(true))
	f.NoError(err)
	f.Len(found.Kvs, 1)
	f.Greater(found.Header.RaftTerm, put.Header.RaftTerm)
}

func TestPDMemberIsReplaced(t *testing.T) {
	f := start(t, cluster.Config{PDMembers: 1})
	founder := f.PDLeader()
	successor, err := f.AddPDMember()
	f.NoError(err)
	f.Same(founder, f.PDLeader())
	founder.Remove()
	f.False(founder.IsReachable())
	f.Same(successor, f.PDLeader())
	f.Equal([]string{successor.Addr}, f.PDAddrs())
}
