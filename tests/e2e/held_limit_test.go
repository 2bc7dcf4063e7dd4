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
	e.waitUntil("the others are held", func() bool {
		metrics, err := e.sidecar.Metrics() // Under a sanitizer, their questions can delay it for seconds.
		return err == nil && metrics.Sum("tikv_sidecar_held_requests") == limit
	})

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
