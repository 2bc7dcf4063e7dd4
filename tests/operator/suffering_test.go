package operator

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) pdStatus() harness.Status {
	status, err := e.sidecar.Status()
	e.NoError(err)
	return status
}

// askForTimestamp makes one attempt, on a stream of its own.
func (e *env) askForTimestamp(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pdpb.NewPDClient(e.wire.Conn(e.sidecar.Addr)).Tso(ctx)
	if err != nil {
		return err
	}
	stream.Send(&pdpb.TsoRequest{Header: &pdpb.RequestHeader{ClusterId: e.cluster.ID}, Count: 1})
	_, err = stream.Recv()
	return err
}

func TestUnansweredWritesAreOpenThenOverdueAndEachEndsOnce(t *testing.T) {
	t.Parallel()
	const patient, leaving, timed = 3, 2, 4
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.cluster.Store(illStore).SetFaults(cluster.Faults{WritesHang: true})
	listener := e.listenerOf(illStore)
	stream, err := e.wire.OpenStream(e.ctx, listener)
	e.NoError(err)
	for id := range uint64(patient + timed) {
		put := wire.RawPut(e.atIllStore(illKey), illKey, "value")
		if id >= patient {
			put.MaxExecutionDurationMs = 200
		}
		stream.Send(id+1, put)
	}
	ctx, leave := context.WithCancel(e.ctx)
	defer leave()
	for range leaving {
		go e.wire.Send(ctx, listener, wire.Unary, wire.RawPut(e.atIllStore(illKey), illKey, "value"))
	}

	e.eventually("those whose clients wait are overdue", func() bool {
		store := e.stores()[illStore]
		return store.Requests.Overdue == patient+leaving && store.Requests.Abandoned == timed && store.Trouble.Cause != ""
	})
	e.Equal(patient+leaving, e.metric("open_requests", "store", "1", "kind", "write"))
	e.Equal(patient+leaving, e.metric("overdue_requests", "store", "1", "kind", "write"))
	e.Positive(e.metric("oldest_request_age_seconds", "store", "1", "kind", "write"))
	e.Regexp(` ago\s+5\s+5\s+\S+s\s+4\s`, e.statusRow(illStore))
	e.Empty(e.stores()[soundStore].Trouble)

	leave()
	e.awaitMetric(leaving+timed, "affected_requests_total", "outcome", "abandoned")
	e.cluster.Store(illStore).SetFaults(cluster.Faults{})
	for range patient + timed {
		_, err := stream.Recv()
		e.NoError(err)
	}
	e.awaitMetric(patient, "affected_requests_total", "outcome", "delayed")
	e.Equal(patient+leaving+timed, e.metric("affected_requests_total"))
	e.eventually("none is open", func() bool { return e.metric("open_requests") == 0 })
}

func TestAPDThatGivesNoTimestampsIsNamedEverywhere(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.NoError(e.askForTimestamp(e.ctx))
	e.cluster.PDLeader().SetStalled(true)
	for range 2 {
		e.Error(e.askForTimestamp(e.ctx))
	}

	e.eventually("PD is in trouble", func() bool { return e.pdStatus().PD.Trouble.Cause == "no_timestamps" })
	e.Equal(harness.Requests{Total: 3, Failed: 2, Answered: 1}, e.pdStatus().PD.Timestamps)
	e.Equal(1, e.metric("pd_trouble", "cause", "no_timestamps"))
	e.Equal(2, e.metric("pd_affected_requests_total", "kind", "timestamp", "outcome", "failed"))
	e.Contains(linesOf(e.succeeded(e.ask("status")))[0], "no timestamps")
	e.NoError(e.sidecar.WaitLog("no timestamps"))
	doctor := e.run(append([]string{"doctor"}, e.newSettings().flags()...)...)
	e.Equal(exitFailure, doctor.exit, "%v", doctor)
	e.Len(linesMatching(doctor.stdout, `^failed\s+timestamps\s`), 1, "%v", doctor)

	e.cluster.PDLeader().SetStalled(false)
	e.NoError(e.askForTimestamp(e.ctx))
	ended := e.awaitEnd(0)
	e.Equal("no_timestamps", ended.Cause)
	e.Equal(2, ended.Requests["failed"])
	e.Zero(e.metric("pd_trouble"))
}

func TestNoCounterAppearsAboveZero(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	series := func() (names []string) {
		for line := range strings.Lines(e.page("/metrics")) {
			if name, _, _ := strings.Cut(line, " "); strings.Contains(name, "_total") {
				names = append(names, name)
			}
		}
		return names
	}
	before := series()
	e.readUntilState(1, e.evictHalfDead(1)[0], "half-dead")
	e.readUntilState(2, e.evictKilled(2)[0], "down")
	e.ElementsMatch(before, series())
}

func TestOnlyAStoreThatWasJudgedSoIsCalledHealthy(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.readUntilState(illStore, e.evictHalfDead(illStore)[0], "half-dead")
	e.awaitState(soundStore, "healthy")
	before := e.stores()

	e.NoError(e.sidecar.PinStore(illStore, "trusted", time.Hour))
	e.NoError(e.sidecar.PinStore(soundStore, "avoided", time.Hour))
	e.Equal("half-dead", e.stores()[illStore].State)
	e.Equal(1, e.metric("store_state", "store", "1", "state", "half-dead"))
	e.Regexp(`half-dead .*pinned as trusted`, e.statusRow(illStore))
	for _, store := range []uint64{illStore, soundStore} {
		e.NoError(e.sidecar.PinStore(store, "none", 0))
		e.InDelta(before[store].SinceUnixMS, e.stores()[store].SinceUnixMS, 1, "each reading rounds anew")
	}

	e.NoError(e.sidecar.SetMode("passthrough"))
	e.Zero(e.metric("store_state", "state", "healthy"))
	e.Equal(smallCluster.Stores, e.metric("store_state", "state", "not-judged"))
	e.Contains(e.statusRow(illStore), "not-judged")
}
