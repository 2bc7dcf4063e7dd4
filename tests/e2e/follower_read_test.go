package e2e

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// illKey lies in a region that the ill store leads, and that stores 2 and 3 follow.
var illKey = cluster.Key(0, "key")

const committedValue = "committed-value"

// commitForReading commits a value in the keys, and returns a timestamp that sees it.
func (e *env) commitForReading(keys ...[]byte) uint64 {
	client := e.txnClient()
	for _, key := range keys {
		e.commitAs("2pc", e.begin(client), committedValue, key)
	}
	return e.timestamp(client)
}

func (e *env) requireCommittedValue(got answer) {
	e.t.Helper()
	e.requireServed(got)
	e.Contains(fmt.Sprint(got.response), committedValue)
}

func (e *env) makeHalfDead() {
	e.t.Helper()
	e.cluster.Store(illStore).SetFaults(halfDead)
	e.waitForVerdict("half-dead")
}

// coprocessorWithTask reads one key itself, and another, of another region, in a batched task.
func (e *env) coprocessorWithTask(key, taskKey []byte, ts uint64) *tikvrpc.Request {
	request, address := wire.Coprocessor(e.atIllStore(key), key, ts), e.atIllStore(taskKey)
	request.Cop().Tasks = []*coprocessor.StoreBatchTask{{
		TaskId: 1, RegionId: address.RegionId, RegionEpoch: address.RegionEpoch, Peer: address.Peer,
		Ranges: wire.Coprocessor(address, taskKey, ts).Cop().Ranges,
	}}
	return request
}

func TestSnapshotReadsOfAHalfDeadLeaderAreServedByAFollower(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		ts, address := e.commitForReading(illKey), e.atIllStore(illKey)
		e.makeHalfDead()
		for _, transport := range wire.Transports {
			before := e.replicaReads()
			answers := e.sendAtOnce(transport,
				wire.Get(address, illKey, ts),
				wire.Get(address, illKey, math.MaxUint64),
				wire.Coprocessor(address, illKey, ts),
				tikvrpc.NewRequest(tikvrpc.CmdBatchGet, &kvrpcpb.BatchGetRequest{Keys: [][]byte{illKey}, Version: ts}, address),
				tikvrpc.NewRequest(tikvrpc.CmdScan, &kvrpcpb.ScanRequest{StartKey: illKey, Limit: 1, Version: ts}, address))
			for _, got := range answers {
				if e.sidecar == nil {
					e.requireBusy(got)
				} else {
					e.requireCommittedValue(got)
					e.Equal(before+len(answers), e.replicaReads())
				}
			}
		}
	})
}

func TestRealClientReadsOnFromAHalfDeadLeader(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.txnClient(), e.cluster.KeysLedBy(illStore)
		e.commitAs("2pc", e.begin(client), "before", keys...)
		e.cluster.Store(illStore).SetFaults(halfDead)
		if e.sidecar == nil {
			ctx, cancel := context.WithTimeout(e.ctx, time.Second)
			defer cancel()
			_, err := client.GetSnapshot(e.timestamp(client)).Get(ctx, keys[0])
			e.Error(err)
			return
		}
		e.requireCommitted(client, "before", keys...)
		e.commitAs("2pc", e.begin(client), "after", keys...)
		e.requireCommitted(client, "after", keys...)
		e.Zero(e.metric("interventions_total", "action", "hint"))
		e.Len(e.cluster.Store(illStore).LedRegions(), len(keys))
	})
}

func TestReadsThatAFollowerCouldGetWrongStayWithTheLeader(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			ts, address := e.commitForReading(illKey), e.atIllStore(illKey)
			readCommitted, checkTS := address, address
			readCommitted.IsolationLevel, checkTS.IsolationLevel = kvrpcpb.IsolationLevel_RC, kvrpcpb.IsolationLevel_RCCheckTS
			e.makeHalfDead()
			for _, got := range e.sendAtOnce(transport,
				wire.RawGet(address, illKey),
				tikvrpc.NewRequest(tikvrpc.CmdRawBatchGet, &kvrpcpb.RawBatchGetRequest{Keys: [][]byte{illKey}}, address),
				tikvrpc.NewRequest(tikvrpc.CmdRawScan, &kvrpcpb.RawScanRequest{StartKey: illKey, Limit: 1}, address),
				tikvrpc.NewRequest(tikvrpc.CmdScanLock, &kvrpcpb.ScanLockRequest{MaxVersion: ts}, address),
				tikvrpc.NewRequest(tikvrpc.CmdBatchGet, &kvrpcpb.BatchGetRequest{Version: ts}, address),
				tikvrpc.NewRequest(tikvrpc.CmdCop, &coprocessor.Request{Tp: wire.DAG, StartTs: ts}, address),
				wire.Coprocessor(address, illKey, math.MaxUint64),
				wire.Get(readCommitted, illKey, ts),
				wire.Coprocessor(checkTS, illKey, ts),
				e.coprocessorWithTask(illKey, cluster.Key(5, "key"), ts),
			) {
				e.requireBusy(got)
			}
			e.Zero(e.replicaReads())
			e.requireNothingRerouted()
		})
	})
}

func TestCoprocessorTasksPassAndAreHintedAsAWhole(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			taskKey := cluster.Key(5, "key")
			ts := e.commitForReading(illKey, taskKey)
			got := e.send(transport, e.coprocessorWithTask(illKey, taskKey, ts))
			e.requireCommittedValue(got)
			tasks := got.response.(*coprocessor.Response).BatchResponses
			e.Len(tasks, 1)
			e.Contains(string(tasks[0].Data), string(taskKey))

			e.cluster.Store(illStore).MoveLeaders()
			e.makeHalfDead()
			if e.sidecar != nil {
				// A raw read is held for long enough to find the leader, and a request with tasks is not.
				e.requireHint(e.send(transport, wire.RawGet(e.atIllStore(illKey), illKey)), illKey)
			}
			if got = e.send(transport, e.coprocessorWithTask(illKey, taskKey, ts)); e.sidecar == nil {
				e.requireBusy(got)
			} else {
				e.requireHint(got, illKey)
			}
			e.Zero(e.replicaReads())
		})
	})
}

func TestRawReadDoesNotGoBackInTimeWhenFollowersAreAhead(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		store, address, addr := e.cluster.Store(illStore), e.atIllStore(illKey), e.storeAddr(illStore)
		valueOf := func(got answer) string {
			e.requireServed(got)
			return string(got.response.(*kvrpcpb.RawGetResponse).Value)
		}
		e.requireServed(e.send(wire.Batch, wire.RawPut(address, illKey, "old")))
		store.SetFaults(cluster.Faults{ApplyLag: time.Hour})
		go e.attempt(e.ctx, addr, wire.Batch, wire.RawPut(address, illKey, "new"))
		atFollower := e.cluster.RequestContext(illKey, followerStore)
		atFollower.ReplicaRead = true
		e.waitUntil("the follower is ahead", func() bool { return valueOf(e.send(wire.Batch, wire.RawGet(atFollower, illKey))) == "new" })

		// The follower's value here, and the leader's below, would be a step back.
		e.makeHalfDead()
		e.requireBusy(e.send(wire.Batch, wire.RawGet(address, illKey)))
		e.NoError(store.Heal())
		e.Equal("old", valueOf(e.send(wire.Batch, wire.RawGet(address, illKey))))
	})
}

func TestFollowerThatIsBehindServesTheLatestCommitAndItsLocks(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		for _, peer := range e.cluster.RegionOf(illKey).Meta.Peers[1:] {
			e.cluster.Store(peer.StoreId).SetFaults(cluster.Faults{ApplyLag: 300 * time.Millisecond})
		}
		e.makeHalfDead()
		ts, address := e.commitForReading(illKey), e.atIllStore(illKey)
		got := e.send(wire.Batch, wire.Get(address, illKey, ts))
		if e.sidecar == nil {
			e.requireBusy(got)
			return
		}
		e.requireCommittedValue(got)

		e.requireServed(e.send(wire.Batch, wire.Prewrite(address, illKey, "locked", ts+1)))
		got = e.send(wire.Batch, wire.Get(address, illKey, ts+2))
		e.requireServed(got)
		e.Equal(ts+1, got.response.(*kvrpcpb.GetResponse).Error.GetLocked().GetLockVersion())
		e.Equal(2, e.metric("follower_answers_total", "result", "used"))
	})
}

// Its EpochNotMatch would make the client take the half-dead store for the leader of both halves.
func TestFollowersRegionErrorDoesNotReachTheClient(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	ts, outdated := e.commitForReading(illKey), e.atIllStore(illKey)
	e.makeHalfDead()
	e.NoError(e.cluster.Split(cluster.Key(0, "a")))
	e.requireBusy(e.send(wire.Batch, wire.Get(outdated, illKey, ts)))
	e.Equal(followers, e.cluster.CountRequests(cluster.Requests{ReplicaRead: true, Outcome: cluster.Misrouted}))
}

func TestReadsThatAreMovedHaveNoCeiling(t *testing.T) {
	t.Parallel()
	const rounds, atOnce = 12, 500
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	ts, address := e.commitForReading(illKey), e.atIllStore(illKey)
	e.makeHalfDead()
	stream, served := e.openStream(), 0
	for round := range uint64(rounds) {
		var ids []uint64
		for id := round * atOnce; id < (round+1)*atOnce; id++ {
			ids = append(ids, id)
			stream.Send(id, wire.Get(address, illKey, ts))
		}
		for _, got := range stream.expect(ids...) {
			if got.served() {
				served++
			}
		}
	}
	e.Equal(served, e.metric("interventions_total", "action", "follower_read"))
	e.GreaterOrEqual(served, (rounds-1)*atOnce, "a stalled machine may cost a round its proofs")
}

func TestReadThatHangsAtTheFollowersIsHintedOnceTheLeaderMoves(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	ts := e.commitForReading(illKey)
	e.makeHalfDead()
	for _, follower := range []uint64{followerStore, otherFollowerStore} {
		e.cluster.Store(follower).SetFaults(cluster.Faults{ApplyLag: time.Hour})
	}
	answered := make(chan answer)
	go func() { answered <- e.send(wire.Batch, wire.Get(e.atIllStore(illKey), illKey, ts)) }()
	e.waitUntil("both followers have the read", func() bool { return e.replicaReads() == followers })
	e.cluster.Store(illStore).MoveLeaders()
	e.requireHint(<-answered, illKey)
}
