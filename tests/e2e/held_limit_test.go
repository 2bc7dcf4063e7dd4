package e2e

import (
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func TestRequestsPastTheLimitOfHeldOnesFailAsTheyWouldDirectly(t *testing.T) {
	const limit, excess = 65_536, 100
	e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
	e.NoError(e.sidecar.CapMemory(256 << 20))
	if e.sidecar.IsSanitized() {
		t.Skip("so many keep a sanitized build busy, and their holds could end before it has answered")
	}
	read := wire.RawGet(e.atIllStore(illKey), illKey)
	e.cluster.Store(illStore).Stop()
	e.waitForVerdict("down")
	e.waitUntil("nothing is held", func() bool { return e.metric("held_requests") == 0 })

	stream := e.openStream()
	for id := range uint64(limit + excess) {
		stream.Send(id, read)
	}
	for range excess {
		reply, err := stream.Recv()
		e.NoError(err)
		e.GreaterOrEqual(reply.ID, uint64(limit))
		e.Error(reply.Failure)
	}
	e.waitUntil("the others are held", func() bool { return e.metric("held_requests") == limit })

	e.cluster.Store(illStore).MoveLeaders()
	leader, hinted := e.cluster.RegionOf(illKey).Leader.Id, map[uint64]bool{}
	for range limit {
		reply, err := stream.Recv()
		e.NoError(err)
		if answerOf(reply.Response, reply.Failure).regionError.GetNotLeader().GetLeader().GetId() == leader {
			hinted[reply.ID] = true
		}
	}
	e.Equal(limit, len(hinted))
}
