package cluster_test

import (
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

var quickElections = cluster.Config{ElectionTimeout: time.Millisecond, CampaignTime: time.Millisecond}

func TestFollowersLearnOfAnElectionBeforePD(t *testing.T) {
	f := start(t, cluster.Config{ManualElections: true, HeartbeatDelay: time.Hour})
	hint := func() uint64 {
		refusal := f.send(f.read(2)).GetNotLeader()
		f.NotNil(refusal)
		return refusal.Leader.GetStoreId()
	}
	f.Store(1).Stop()
	f.EqualValues(1, hint(), "a follower names the dead leader until it times out")
	f.Store(1).DeposeLeaders()
	f.Zero(hint())
	f.NoError(f.TransferLeader(f.RegionOf(key).Meta.Id, 3))
	f.EqualValues(3, hint())

	f.EqualValues(1, f.leaderAtPD())
	f.InformPD()
	f.EqualValues(3, f.leaderAtPD())
}

func TestElectionNeedsAQuorum(t *testing.T) {
	f := start(t, quickElections)
	f.Store(3).Stop()
	f.Store(1).Stop()
	f.waitUntil("the follower campaigns", func() bool { return f.RegionOf(key).Leader == nil })
	f.Zero(f.Store(1).MoveLeaders())
	f.NoError(f.Store(3).Start())
	f.waitUntil("PD names a new leader", func() bool { return f.leaderAtPD() != 1 })
	f.Nil(f.send(f.write(f.leaderAtPD())))
}

func TestMisaddressedRequestsGetTiKVsErrorsInItsOrder(t *testing.T) {
	f := start(t, cluster.Config{})
	toLeader, toFollower := f.read(1), f.read(2)
	response, err := f.wire.Send(f.ctx, f.Store(2).Addr(), wire.Unary, toLeader)
	f.NoError(err)
	f.NotNil(response.Resp.(*kvrpcpb.RawGetResponse).RegionError.GetStoreNotMatch())

	unknown := f.read(1)
	unknown.RegionId = 1
	f.NotNil(f.send(unknown).GetRegionNotFound())
	f.NotNil(f.send(wire.RawPut(f.RequestContext(key, 1), cluster.Key(1, "elsewhere"), "v")).GetKeyNotInRegion())

	f.NoError(f.Split(cluster.Key(0, "z")))
	f.Len(f.send(toLeader).GetEpochNotMatch().GetCurrentRegions(), 2)
	f.NotNil(f.send(toFollower).GetNotLeader(), "leadership is checked before the epoch")
}

func TestReplicaReadNeedsTheLeadersRaftButNotItsReadPool(t *testing.T) {
	f := start(t, cluster.Config{ManualElections: true})
	read := f.read(2)
	read.ReplicaRead = true
	f.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	f.Nil(f.send(read))
	f.Store(1).Stop()
	f.requireNoAnswer(read)
}

func TestFollowerCanBeAheadOfItsLeader(t *testing.T) {
	f := start(t, cluster.Config{})
	valueAt := func(storeID uint64) string {
		read := f.read(storeID)
		read.ReplicaRead = storeID != 1
		response, err := f.try(f.ctx, read)
		f.NoError(err)
		return string(response.Resp.(*kvrpcpb.RawGetResponse).Value)
	}
	f.Store(1).SetFaults(cluster.Faults{ApplyLag: time.Hour})
	go f.try(f.ctx, f.write(1))
	f.waitUntil("the follower has the value", func() bool { return valueAt(2) == "value" })
	f.Empty(valueAt(1), "a leader read must then go back in time")
}

func TestFollowerThatIsBehindDelaysOrRefusesReads(t *testing.T) {
	f := start(t, cluster.Config{})
	f.Store(2).SetFaults(cluster.Faults{ApplyLag: time.Hour})
	replica := f.read(2)
	replica.ReplicaRead = true
	f.requireNoAnswer(replica)

	address := f.RequestContext(key, 2)
	address.StaleRead = true
	f.Nil(f.send(wire.Get(address, key, 10)))
	f.NotNil(f.send(wire.Get(address, key, uint64(time.Now().UnixMilli())<<18)).GetDataIsNotReady())
}

func TestCoprocessorTasksAreCheckedOneByOne(t *testing.T) {
	f := start(t, cluster.Config{})
	other, moved := cluster.Key(5, "key"), cluster.Key(10, "key")
	everything := []*coprocessor.KeyRange{{}}
	request := &coprocessor.Request{Tp: wire.DAG, StartTs: 100, Ranges: everything}
	for id, k := range [][]byte{key, other, moved} {
		address := f.RequestContext(k, 1)
		f.Nil(f.send(wire.Prewrite(address, k, "row", 10)))
		f.Nil(f.send(wire.Commit(address, k, 10)))
		if id > 0 {
			request.Tasks = append(request.Tasks, &coprocessor.StoreBatchTask{
				TaskId: uint64(id), RegionId: address.RegionId, RegionEpoch: address.RegionEpoch, Peer: address.Peer, Ranges: everything,
			})
		}
	}
	f.NoError(f.TransferLeader(f.RegionOf(moved).Meta.Id, 2))

	response, err := f.try(f.ctx, tikvrpc.NewRequest(tikvrpc.CmdCop, request, f.RequestContext(key, 1)))
	f.NoError(err)
	onlyKeyIn := func(data []byte) []byte {
		var rows kvrpcpb.ScanResponse
		f.NoError(rows.Unmarshal(data))
		f.Len(rows.Pairs, 1)
		return rows.Pairs[0].Key
	}
	result := response.Resp.(*coprocessor.Response)
	f.Equal(key, onlyKeyIn(result.Data))
	f.Equal(other, onlyKeyIn(result.BatchResponses[0].Data))
	f.NotNil(result.BatchResponses[1].RegionError.GetNotLeader())
}

func TestHundredThousandRegionsFailOver(t *testing.T) {
	f := start(t, cluster.Config{Regions: 100_000})
	f.Len(f.KeysLedBy(1), 20_000)
	f.Equal(20_000, f.Store(1).MoveLeaders())
	f.InDelta(30_000, len(f.Store(2).LedRegions()), 1_000)
	f.Nil(f.send(f.write(f.leaderAtPD())))
}
