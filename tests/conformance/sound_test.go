package conformance

import (
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/oracle"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/testbed"
)

const wrongAPI = "Api version in request does not match"

func healthy(e *env) {
	e.expect(notFound, leader, e.rawGet(leader))
	e.expect(done, leader, e.rawPut(leader, "raw"))
	e.expect(value("raw"), leader, e.rawGet(leader))
	e.expect(notFound, leader, e.get(leader))
	e.commit(leader, "row")
	e.expect(value("row"), leader, e.get(leader))
	e.expect(done, leader, e.plan(leader))
	e.expect(done, leader, e.prewrite(leader, "next"))
	e.expect(locked, leader, e.get(leader))

	e.expectError("invalid cf name", leader, e.probe(e.at(leader, e.rawKey)))
	e.expect(regionNotFound, leader, e.poolProbe(leader))
	e.expect(regionNotFound, leader, e.coprocessorProbe(leader))
	e.expect(done, leader, e.coprocessorProbeOfRegion(leader))
	e.expect(hintTo(leader), follower, e.coprocessorProbeOfRegion(follower))
	choosy := withGroupPriority(1, e.poolProbe(leader))
	choosy.BusyThresholdMs, choosy.ResourceControlContext.ResourceGroupName = 10, "no such group"
	e.expect(regionNotFound, leader, choosy)
	e.expectError(wrongAPI, leader, withAPIVersion(kvrpcpb.APIVersion_V2, e.poolProbe(leader)))

	e.Equal("SERVING", e.health(leader))
	e.expectFeedback(leader)
}

func (e *env) expectFeedback(store int) {
	request := tikvrpc.NewRequest(tikvrpc.CmdGetHealthFeedback, &kvrpcpb.GetHealthFeedbackRequest{}, e.nowhere(store))
	response, err := e.wire.Send(e.ctx, e.cluster.StoreAddr(store), wire.Unary, request)
	e.must(err)
	feedback := response.Resp.(*kvrpcpb.GetHealthFeedbackResponse).HealthFeedback
	e.Equal(e.cluster.StoreID(store), feedback.GetStoreId())
	e.InDelta(50, feedback.GetSlowScore(), 50)
}

func healthyOnAPIV2(e *env) {
	e.expect(done, leader, e.rawPut(leader, "raw"))
	e.expect(value("raw"), leader, e.rawGet(leader))
	e.commit(leader, "row")
	e.expect(value("row"), leader, e.get(leader))
	e.NotEqual(e.at(leader, e.rawKey).RegionId, e.at(leader, e.txnKey).RegionId)

	// The probe's key lies in neither region, and in another keyspace.
	for _, key := range [][]byte{e.rawKey, e.txnKey} {
		e.expectError("cf name", leader, e.probe(e.at(leader, key)))
		e.expect(hintTo(leader), follower, e.probe(e.at(follower, key)))
	}
	e.expect(regionNotFound, leader, e.poolProbe(leader))
	e.expectError(wrongAPI, leader, withAPIVersion(kvrpcpb.APIVersion_V1, e.poolProbe(leader)))
	e.expectError(wrongAPI, follower, withAPIVersion(kvrpcpb.APIVersion_V1, e.probe(e.at(follower, e.rawKey))))
	e.expectError("Key mode mismatched", leader, wire.RawGet(e.nowhere(leader), e.txnKey))
	e.expect(regionNotFound, leader, e.coprocessorProbe(leader))
	e.expect(done, leader, e.coprocessorProbeOfRegion(leader))
	e.expect(done, leader, withAPIVersion(kvrpcpb.APIVersion_V1, e.coprocessorProbeOfRegion(leader)))
}

func misaddressed(e *env) {
	wrongStore := answer{"StoreNotMatch", "store 2"}
	e.expect(wrongStore, follower, e.rawGet(leader))
	e.expect(wrongStore, follower, e.prewrite(leader, "row"))
	e.expect(wrongStore, follower, e.poolProbe(leader))
	e.expect(wrongStore, follower, e.coprocessorProbe(leader))
	e.expect(regionNotFound, leader, wire.RawPut(e.nowhere(leader), e.rawKey, "raw"))

	for store, want := range map[int]answer{leader: {kind: "EpochNotMatch"}, follower: hintTo(leader)} {
		address := e.at(store, e.rawKey)
		address.RegionEpoch = &metapb.RegionEpoch{ConfVer: address.RegionEpoch.ConfVer, Version: address.RegionEpoch.Version - 1}
		e.expect(want, store, e.probe(address))
		e.expect(want, store, wire.RawPut(address, e.rawKey, "raw"))

		address = e.at(store, e.rawKey)
		address.Peer = &metapb.Peer{Id: unusedRegion, StoreId: address.Peer.StoreId}
		e.expect(answer{kind: "MismatchPeerId"}, store, e.probe(address))
	}

	address := e.at(leader, e.rawKey)
	address.RegionEpoch = &metapb.RegionEpoch{Version: address.RegionEpoch.Version}
	e.expect(notFound, leader, wire.RawGet(address, e.rawKey))

	elsewhere := cluster.Key(1, "elsewhere")
	e.expect(answer{kind: "KeyNotInRegion"}, leader, wire.RawPut(address, elsewhere, "raw"))
	e.expectError("", leader, wire.RawGet(address, elsewhere))
}

func notLeader(e *env) {
	e.commit(leader, "row")
	for _, request := range []*tikvrpc.Request{
		e.rawGet(follower), e.get(follower), e.plan(follower), e.rawPut(follower, "raw"), e.prewrite(follower, "next"),
	} {
		e.expect(hintTo(leader), follower, request)
	}
	response, err := e.wire.Send(e.ctx, e.cluster.StoreAddr(follower), wire.Unary, e.rawGet(follower))
	e.must(err)
	refusal, _ := response.GetRegionError()
	e.Equal(e.at(leader, e.rawKey).RegionId, refusal.GetNotLeader().GetRegionId())
	e.Equal(e.at(leader, e.rawKey).Peer.Id, refusal.GetNotLeader().GetLeader().GetId())

	e.expect(value("row"), follower, e.replicaGet(follower))
	const anHour = 3_600_000
	tooRecent := wire.Get(e.at(follower, e.txnKey), e.txnKey, e.now()+oracle.ComposeTS(anHour, 0))
	tooRecent.StaleRead = true
	e.expect(answer{kind: "DataIsNotReady"}, follower, tooRecent)

	e.moveLeader(e.txnKey, follower)
	e.expect(hintTo(follower), leader, e.get(leader))
	e.expect(value("row"), follower, e.get(follower))
	e.waitUntil("PD names the new leader", func() bool { return e.leaderAtPD(e.txnKey) == follower })
}

// through makes every call of the result ask its store to forward it to another.
func (e *env) through(target int) *env {
	forwarded := *e
	forwarded.ctx = metadata.AppendToOutgoingContext(e.ctx, "tikv-forwarded-host", e.cluster.StoreAddr(target))
	return &forwarded
}

func forwarding(e *env) {
	put, get, probe, plan := e.rawPut(leader, "raw"), e.rawGet(leader), e.poolProbe(leader), e.plan(leader)
	toLeader := e.through(leader)
	toLeader.expect(done, follower, put)
	toLeader.expect(value("raw"), follower, get)
	toLeader.expect(regionNotFound, follower, probe)
	toLeader.expect(done, follower, plan)
	e.through(otherFollower).expect(hintTo(leader), follower, e.rawGet(otherFollower))
}

func pdFollower(e *env) {
	pdLeader, err := e.cluster.PDLeader(e.ctx)
	e.must(err)
	member := e.pdMember(pdLeader%testbed.PDMembers + 1)
	members, err := member.GetMembers(e.ctx, &pdpb.GetMembersRequest{})
	e.must(err)
	e.Equal([]string{"http://" + e.cluster.PDAddrs()[pdLeader-1]}, members.Leader.GetClientUrls())

	_, storesErr := member.GetAllStores(e.ctx, &pdpb.GetAllStoresRequest{Header: e.wire.Header})
	_, regionErr := member.GetRegionByID(e.ctx, &pdpb.GetRegionByIDRequest{Header: e.wire.Header, RegionId: unusedRegion})
	for _, err := range []error{storesErr, regionErr} {
		e.Equal(codes.Unavailable, status.Code(err))
		e.ErrorContains(err, "not leader")
	}

	missing, err := e.pdMember(pdLeader).GetRegionByID(e.ctx, &pdpb.GetRegionByIDRequest{Header: e.wire.Header, RegionId: unusedRegion})
	e.must(err)
	e.Nil(missing.Region)
	e.Nil(missing.Header.GetError())
}
