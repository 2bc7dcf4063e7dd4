package e2e

import (
	"context"
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) forwardedRequests(command string) int {
	return e.cluster.CountRequests(cluster.Requests{Store: illStore, Command: command, Agent: cluster.GoAgent, Forwarded: true})
}

func (e *env) startDetour() {
	e.t.Helper()
	e.cluster.Store(illStore).SetFaults(linkCut)
	e.waitForVerdict("slow")
	e.Equal("link", e.stores()[illStore].Slow)
}

func TestAClientWithoutForwardingGoesRoundACutLinkAndComesBack(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		store := e.cluster.Store(illStore)
		store.SetFaults(linkCut)
		if e.sidecar == nil {
			e.requireStuck(client, keys[0])
			return
		}
		e.Zero(e.readBack(client, keys...), "the client slept")
		e.NoError(client.Put(e.ctx, keys[0], keys[0]))
		e.Equal(1, e.forwardedRequests("RawPut"))
		e.requireServed(e.send(wire.Unary, wire.RawPut(e.atIllStore(illKey), illKey, "unary")))
		e.Equal(2, e.forwardedRequests("RawPut"))
		e.True(e.checkHealth(e.storeAddr(illStore)), "the client would keep away from it")
		e.Equal(1, e.metric("store_detoured"))
		e.requireNothingRerouted()

		e.NoError(store.Heal())
		e.waitUntil("the detour has ended", func() bool { return e.stores()[illStore].State == "healthy" })
		e.NoError(client.Put(e.ctx, keys[0], keys[0]))
		e.Equal(2, e.forwardedRequests("RawPut"))
	})
}

func TestAWriteStaysOnTheWayThatItTookAndAReadFollowsTheDetour(t *testing.T) {
	t.Parallel()
	const write, read, later = 1, 2, 3
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	stream, address := e.openStream(), e.atIllStore(illKey)
	stream.Send(read, wire.RawGet(address, illKey))
	stream.expect(read)

	e.cluster.Store(illStore).SetFaults(linkCut)
	stream.Send(write, wire.RawPut(address, illKey, "once"))
	stream.Send(read, wire.RawGet(address, illKey))
	e.requireServed(stream.expect(read)[read])
	stream.Send(later, wire.RawGet(address, illKey))
	stream.expect(later)

	// The link delivers what it had kept: the write, and the first copy of the read.
	e.NoError(e.cluster.Store(illStore).Heal())
	e.requireServed(stream.expect(write)[write])
	stream.expectNothingMore()
	e.Equal(1, e.clientRequests(illStore, "RawPut", ""))
	e.Zero(e.forwardedRequests("RawPut"))
}

func TestAWriteThatDiesWithTheStoreOnADetourHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
		e.startDetour()
		store, addr := e.cluster.Store(illStore), e.storeAddr(illStore)
		store.SetFaults(cluster.Faults{LinkCut: true, WritesHang: true})
		writing := inBackground(func() answer {
			return e.attempt(e.ctx, addr, transport, wire.RawPut(e.atIllStore(illKey), illKey, "lost"))
		})
		e.waitUntil("the write is inside", func() bool { return e.clientRequests(illStore, "RawPut", cluster.Pending) == 1 })
		store.Stop()
		got := <-writing
		e.Error(got.failure, "%v", got)
		e.NotEqual(codes.Canceled, status.Code(got.failure))
		e.waitForVerdict("down")
		// Until then it is only out of this host's reach, and no election is awaited.
		e.waitUntil("the neighbour has lost it too", func() bool { return e.stores()[illStore].ViaStore == 0 })
		store.MoveLeaders()
		e.requireHint(e.send(transport, wire.RawGet(e.atIllStore(illKey), illKey)), illKey)
	})
}

func TestADetourOutlivesItsNeighbour(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	e.startDetour()
	first := e.stores()[illStore].ViaStore
	e.cluster.Store(first).Stop()
	e.waitUntilServed(illKey)
	e.NotContains([]uint64{0, first}, e.stores()[illStore].ViaStore)
}

// A neighbour would destroy its own data.
func TestACallThatNoStorePassesOnTakesNoDetour(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	e.startDetour()
	ctx, cancel := context.WithTimeout(e.ctx, briefWait)
	defer cancel()
	address := e.atIllStore(illKey)
	_, err := tikvpb.NewTikvClient(e.wire.Conn(e.storeAddr(illStore))).UnsafeDestroyRange(ctx, &kvrpcpb.UnsafeDestroyRangeRequest{Context: &address})
	e.Equal(codes.DeadlineExceeded, status.Code(err))
}

func TestNoDetourIsTakenInObserveModeOrThroughAStoreThatCannotForward(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string]struct{ mode, version string }{"observe": {"observe", "8.5.0"}, "old": {"enforce", "4.0.16"}},
		func(t *testing.T, c struct{ mode, version string }) {
			e := newDirectEnv(t, cluster.Config{})
			for _, store := range e.cluster.Stores() {
				store.SetVersion(c.version)
			}
			e.throughSidecar(c.mode).cluster.Store(illStore).SetFaults(linkCut)
			e.waitForVerdict("down")
			wouldDetour := func() bool {
				e.tryIllStore(illKey, briefWait)
				return e.metric("observed_interventions_total", "action", "detour") > 0
			}
			if c.mode == "observe" {
				e.waitUntil("a detour would be taken", wouldDetour)
			} else {
				e.False(wouldDetour())
			}
			e.Zero(e.forwardedRequests(""))
		})
}
