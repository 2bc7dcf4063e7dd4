package e2e

import (
	"testing"
	"time"

	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

const startTS = 100

// waitUntilServing returns once a read has gone all the way to the ill store and back, and so
// after anything that was queued for it.
func (e *env) waitUntilServing(transport wire.Transport, key []byte) {
	e.t.Helper()
	e.waitUntil("the store serves again", func() bool {
		return e.send(transport, wire.RawGet(e.atIllStore(key), key)).served()
	})
	if e.sidecar != nil {
		// A probe that the same reset broke may have put it down while that read was under way.
		_, err := e.sidecar.WaitState(illStore, "healthy", "probation")
		e.NoError(err)
	}
}

// A routing miss is no doubt.
func TestCommitForAStoreThatDiedBeforeItIsSentCommitsOnce(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
			address := e.atIllStore(illKey)
			e.requireServed(e.send(transport, wire.Prewrite(address, illKey, committedValue, startTS)))
			e.cluster.Store(illStore).Stop()
			e.cluster.Store(illStore).MoveLeaders()
			e.waitForVerdict("down")
			if got := e.send(transport, wire.Commit(address, illKey, startTS)); e.sidecar == nil {
				e.Error(got.failure, "a direct client cannot tell that nothing was sent")
			} else {
				e.requireHint(got, illKey)
			}
			atLeader := e.cluster.RequestContext(illKey, e.cluster.RegionOf(illKey).Leader.StoreId)
			e.requireServed(e.send(transport, wire.Commit(atLeader, illKey, startTS)))
			e.requireCommittedValue(e.send(transport, wire.Get(atLeader, illKey, startTS+1)))
			e.Equal(1, e.cluster.CountRequests(cluster.Requests{Command: "Commit"}))
		})
	})
}

// A lost reply is no failure.
func TestAppliedWriteWithALostReplyFailsAndIsNotReplayed(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			key := cluster.Key(0, "key")
			address := e.atIllStore(key)
			for _, write := range []*tikvrpc.Request{
				wire.RawPut(address, key, "v"), wire.Prewrite(address, key, "v", startTS), wire.Commit(address, key, startTS),
			} {
				command := write.Type.String()
				e.cluster.Store(illStore).LoseNextReply(command)
				got := e.send(transport, write)
				e.Error(got.failure, "%s may have been applied, yet got %v", command, got)
				e.waitUntilServing(transport, key)
				e.Equal(1, e.cluster.TimesApplied(command, key), command)
				e.Equal(1, e.cluster.CountRequests(cluster.Requests{Command: command}), command)
			}
		})
	})
}

// The sidecar then knows a leader to hint at, but a hint would say that the write did not happen.
func TestSentWriteFailsEvenIfTheLeaderHasMoved(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
			key, store, addr := cluster.Key(0, "key"), e.cluster.Store(illStore), e.storeAddr(illStore)
			store.SetFaults(cluster.Faults{Delay: time.Hour})
			result := make(chan answer, 1)
			go func() {
				result <- e.attempt(e.ctx, addr, transport, wire.Commit(e.atIllStore(key), key, startTS))
			}()
			e.waitUntil("the commit is inside the store", func() bool { return e.clientRequests(illStore, "Commit", "") == 1 })
			store.MoveLeaders()
			store.Stop()
			got := <-result
			e.NoError(e.ctx.Err())
			e.Error(got.failure, "%v", got)
			e.Equal(1, e.cluster.CountRequests(cluster.Requests{Command: "Commit"}))
		})
	})
}

func TestRealClientCommitsOnceThoughAReplyIsLost(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client := e.txnClient()
		for protocol, decidingCommand := range map[string]string{"2pc": "Commit", "async_commit": "Prewrite", "1pc": "Prewrite"} {
			key := cluster.Key(0, protocol)
			lostBefore := e.clientRequests(illStore, decidingCommand, cluster.Unanswered)
			e.cluster.Store(illStore).LoseNextReply(decidingCommand)
			e.commitAs(protocol, e.begin(client), protocol, key)
			e.requireCommitted(client, protocol, key)
			e.Greater(e.clientRequests(illStore, decidingCommand, cluster.Unanswered), lostBefore, "no reply was lost")
			// Async commit goes on in the background, and must not take the next round's fault.
			e.waitUntil("the commit has ended", func() bool {
				return protocol != "async_commit" || e.cluster.TimesApplied("Commit", key) > 0
			})
		}
	})
}

// Its caller may have given up and written something newer, which the sidecar cannot know.
func TestWriteHeldForADownStoreIsNeverForwarded(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
		key, store, addr := cluster.Key(5, "key"), e.cluster.Store(illStore), e.storeAddr(illStore)
		store.Stop()
		store.DeposeLeaders()
		e.waitForVerdict("down")
		e.waitUntil("the reads of the verdict are released", func() bool { return e.metric("held_requests") == 0 })

		holdsBefore := e.metric("interventions_total", "action", "hold")
		result := make(chan answer, 1)
		go func() {
			result <- e.attempt(e.ctx, addr, transport, wire.RawPut(e.atIllStore(key), key, "held"))
		}()
		e.waitUntil("the write is held", func() bool { return e.metric("interventions_total", "action", "hold") > holdsBefore })
		e.NoError(store.Start())
		e.NoError(e.cluster.TransferLeader(e.cluster.RegionOf(key).Meta.Id, illStore))

		got := <-result
		e.NoError(e.ctx.Err(), "the write was held for ever")
		e.False(got.served(), "%v", got)
		e.waitUntilServing(transport, key)
		e.Zero(e.cluster.CountRequests(cluster.Requests{Command: "RawPut"}))
	})
}

// Either may be the retry of one in doubt, and RegionNotFound could end it as a definite failure.
func TestCommitAndPrewriteGetAHintOrATransportFailure(t *testing.T) {
	t.Parallel()
	key := cluster.Key(0, "key")
	for name, upset := range map[string]func(e *env){
		"leader moved":     func(e *env) { e.cluster.Store(illStore).MoveLeaders() },
		"election running": func(e *env) { e.cluster.Store(illStore).DeposeLeaders() },
		"region split": func(e *env) {
			e.cluster.Store(illStore).MoveLeaders()
			e.NoError(e.cluster.Split(cluster.Key(0, "z")))
		},
		"leader on a store that the client does not know": func(e *env) {
			e.NoError(e.cluster.MovePeer(e.cluster.RegionOf(key).Meta.Id, illStore, 5))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newSidecarEnv(t, cluster.Config{ManualElections: true}, "enforce")
			address, addr := e.atIllStore(key), e.storeAddr(illStore)
			e.cluster.Store(illStore).Stop()
			e.waitForVerdict("down")
			upset(e)

			results := make(chan answer, 2*len(wire.Transports))
			for _, transport := range wire.Transports {
				go func() { results <- e.attempt(e.ctx, addr, transport, wire.Prewrite(address, key, "v", startTS)) }()
				go func() { results <- e.attempt(e.ctx, addr, transport, wire.Commit(address, key, startTS)) }()
			}
			leader := e.cluster.RegionOf(cluster.Key(0, "z")).Leader // The right half keeps the region's id.
			for range cap(results) {
				got := <-results
				e.NoError(e.ctx.Err(), "a request was held for ever")
				if got.failure == nil {
					e.NotNil(got.regionError.GetNotLeader().GetLeader(), "%v", got)
					e.Equal(leader.String(), got.regionError.NotLeader.Leader.String())
				}
			}
		})
	}
}
