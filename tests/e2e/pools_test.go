package e2e

import (
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
)

const smallPool = 8

// fillPool leaves the ill store's pool full of a read that its fault holds.
func (e *env) fillPool(read *tikvrpc.Request) {
	stream, err := e.wire.OpenStream(e.ctx, e.cluster.Store(illStore).Addr())
	e.NoError(err)
	for id := range uint64(smallPool) {
		stream.Send(id+1, read)
	}
	e.waitUntilInside(smallPool)
}

// Each of the others would pass a probe of the storage pool, or look like a read that was served.
func TestAStuckCoprocessorPoolIsEscapedWhileOtherRequestsAreAnswered(t *testing.T) {
	t.Parallel()
	forEachCase(t, kvrpcpb.CommandPri_value, func(t *testing.T, priority int32) {
		onBothPaths(t, cluster.Config{SeparateReadPools: true, ReadPoolSize: smallPool}, func(e *env) {
			ts, address := e.commitForReading(illKey), e.atIllStore(illKey)
			address.Priority = kvrpcpb.CommandPri(priority)
			e.cluster.Store(illStore).SetFaults(cluster.Faults{CoprocessorBlocks: true})
			e.fillPool(wire.Coprocessor(address, illKey, ts))
			sendOthers := func() {
				unknownType := wire.Coprocessor(address, illKey, ts)
				unknownType.Cop().Tp = 1
				history := tikvrpc.NewRequest(tikvrpc.CmdMvccGetByKey, &kvrpcpb.MvccGetByKeyRequest{Key: illKey}, address)
				unknownType.ReplicaRead = true // So that it stays at this store.
				for _, got := range e.sendAtOnce(wire.Unary, wire.RawGet(address, illKey), unknownType, history) {
					e.requireServed(got)
				}
			}
			addr := e.storeAddr(illStore)
			reading := inBackground(func() answer { return e.attempt(e.ctx, addr, wire.Unary, wire.Coprocessor(address, illKey, ts)) })
			e.waitUntil("the read is answered", func() bool {
				sendOthers()
				return len(reading) > 0
			})
			if e.sidecar == nil {
				e.requireBusy(<-reading)
				return
			}
			e.requireCommittedValue(<-reading)
			for range 20 {
				sendOthers()
				e.pause(wait.PollInterval)
			}
			e.Equal("half-dead", e.stores()[illStore].State)
			e.Len(e.sidecar.Ejections(), 1, "the store flapped")

			e.NoError(e.cluster.Store(illStore).Heal())
			_, err := e.sidecar.WaitState(illStore, "healthy")
			e.NoError(err)
		})
	})
}

// A follower cannot serve a read until it has heard from its leader's Raft.
func TestReadsOfALeaderWhoseRaftStallsDoNotPileUpAtItsFollowers(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
	const reads = 20
	ts := e.commitForReading(illKey)
	e.cluster.Store(illStore).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy, RaftStalled: true})
	e.waitForVerdict("half-dead")
	began := time.Now()
	stream := e.openStream() // One worker has it, and so knows how the followers have fared.
	stream.Send(reads+1, wire.Get(e.atIllStore(illKey), illKey, ts))
	e.waitUntil("both followers have the read", func() bool { return e.replicaReads() == followers })
	e.pause(1100 * time.Millisecond)

	for id := range uint64(reads) {
		stream.Send(id+1, wire.Get(e.atIllStore(illKey), illKey, ts))
		e.pause(wait.PollInterval)
	}
	e.waitUntil("each read has gone somewhere", func() bool { return e.clientRequests(0, "Get", "") >= reads+followers })
	e.LessOrEqual(e.replicaReads(), followers*allowance(1, 0.5, began))
}
