package operator

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// sendOnEachTransport makes that many attempts on each, at the ill store's listener.
func (e *env) sendOnEachTransport(times int, request *tikvrpc.Request) (sent int) {
	e.t.Helper()
	addr := e.listenerOf(illStore)
	for _, transport := range wire.Transports {
		for range times {
			_, err := e.wire.Send(e.ctx, addr, transport, request)
			e.NoError(err)
		}
	}
	return times * len(wire.Transports)
}

func TestRequestsRepliesAndLatenciesAreCountedExactly(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe") // So that none is steered.
	const delay = 12 * time.Millisecond
	reads := e.sendOnEachTransport(35, e.rawRead(illKey))
	e.cluster.Store(illStore).SetFaults(cluster.Faults{Delay: delay})
	writes := e.sendOnEachTransport(10, wire.RawPut(e.atIllStore(illKey), illKey, "value"))
	_, err := e.wire.Send(e.ctx, e.listenerOf(illStore), wire.Batch,
		tikvrpc.NewRequest(tikvrpc.CmdGetHealthFeedback, &kvrpcpb.GetHealthFeedbackRequest{}))
	e.NoError(err)

	for kind, count := range map[string]int{"read": reads, "write": writes} {
		e.awaitMetric(count, "requests_total", "store", "1", "kind", kind)
		e.awaitMetric(count, "replies_total", "store", "1", "kind", kind, "reply", "ok")
		e.awaitMetric(count, "request_duration_seconds_count", "store", "1", "kind", kind)
		e.awaitMetric(count, "request_duration_seconds_bucket", "store", "1", "kind", kind, "le", "+Inf")
	}
	e.awaitMetric(1, "requests_total", "store", "1", "kind", "store")
	e.Equal(reads+writes+1, e.metric("requests_total"), "the sidecar's own probes are not among them")
	e.Equal(reads+writes, e.metric("replies_total"))

	// A slow machine can only lengthen a write, so only the lower bound is certain.
	metrics, previous := e.metrics(), 0.0
	for _, sample := range metrics {
		if sample.Name == metricPrefix+"request_duration_seconds_bucket" && sample.Labels["store"] == "1" && sample.Labels["kind"] == "write" {
			bound, err := strconv.ParseFloat(sample.Labels["le"], 64)
			e.NoError(err)
			e.True(bound >= delay.Seconds() || sample.Value == 0, "%+v", sample)
			e.GreaterOrEqual(sample.Value, previous, "buckets are cumulative")
			previous = sample.Value
		}
	}
	mean := metrics.Sum(metricPrefix+"request_duration_seconds_sum", "store", "1", "kind", "write") / float64(writes)
	e.True(delay.Seconds() <= mean && mean < patience.Seconds()/float64(writes), "a write took %v s", mean)
}

func TestEachKindOfReplyHasItsLabel(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	store := e.cluster.Store(illStore)
	write := wire.RawPut(e.atIllStore(illKey), illKey, "value")
	noSuchRegion, outdated := e.atIllStore(illKey), e.atIllStore(illKey)
	noSuchRegion.RegionId = math.MaxUint32
	outdated.RegionEpoch = nil

	total := 0
	for _, reply := range []struct {
		kind, label string
		faults      cluster.Faults
		request     *tikvrpc.Request
	}{
		{"read", "not_leader", cluster.Faults{}, e.rawRead(e.cluster.KeysLedBy(soundStore)[0])},
		{"read", "region_not_found", cluster.Faults{}, wire.RawGet(noSuchRegion, illKey)},
		{"write", "stale_range", cluster.Faults{}, wire.RawPut(outdated, illKey, "value")},
		{"read", "throttled", cluster.Faults{EstimatedWait: time.Second}, impatient(e.rawRead(illKey))},
		{"write", "busy", cluster.Faults{ThrottleWrites: true}, write},
		{"read", "busy", cluster.Faults{ReadPool: cluster.ReadsBusy}, e.rawRead(illKey)},
	} {
		store.SetFaults(reply.faults)
		sent := e.sendOnEachTransport(3, reply.request)
		total += sent
		e.awaitMetric(total, "replies_total")
		e.Equal(sent, e.metric("replies_total", "store", "1", "kind", reply.kind, "reply", reply.label), "%s %s", reply.kind, reply.label)
	}

	store.SetFaults(cluster.Faults{})
	store.LoseNextReply("RawPut")
	_, err := e.wire.Send(e.ctx, e.listenerOf(illStore), wire.Batch, write)
	e.Error(err)
	e.awaitMetric(1, "replies_total", "store", "1", "kind", "write", "reply", "lost")
	e.Equal(total+1, e.metric("requests_total"))
	e.Equal(total, e.metric("request_duration_seconds_count"), "a lost reply has no latency")
}

// impatient makes a read that a store refuses with an estimate of its wait.
func impatient(read *tikvrpc.Request) *tikvrpc.Request {
	read.BusyThresholdMs = 1
	return read
}

func TestGaugesFollowTheConnectionsAndTheProcess(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.Nil(e.send(e.rawRead(illKey)))
	e.awaitMetric(2, "client_connections") // To the PD port, and to a store's.
	e.Positive(e.metric("upstream_connections"))
	e.Equal(1, e.metric("pd_reachable"))
	e.wire.Close()
	e.eventually("the connections are gone", func() bool { return e.metric("client_connections") == 0 })

	metrics := e.metrics()
	e.Greater(metrics.Sum("process_resident_memory_bytes"), float64(1<<20))
	e.Greater(metrics.Sum("process_max_fds"), metrics.Sum("process_open_fds"))
	e.Greater(metrics.Sum("process_open_fds"), float64(smallCluster.Stores))
	e.InDelta(time.Now().Unix(), metrics.Sum("process_start_time_seconds"), 2*patience.Seconds())
	for _, budget := range []string{"follower_reads", "pd_lookups", "replica_lookups"} {
		ratio := metrics.Sum(metricPrefix+"budget_available_ratio", "budget", budget)
		e.True(0 < ratio && ratio <= 1, "%s is at %v", budget, ratio)
	}
}

func TestNoLabelGrowsWithRegionsOrWithWhatClientsSend(t *testing.T) {
	t.Parallel()
	config := smallCluster
	config.Regions = 1500
	e := newEnv(t).withCluster(config).withSidecar()
	keys, send := e.evictHalfDead(illStore), e.openStream()
	for _, key := range keys {
		e.awaitHint(send, key)
	}
	for i := range 100 {
		name := fmt.Sprint("invented_", i)
		for _, addr := range []string{e.sidecar.Addr, e.listenerOf(soundStore)} {
			e.Error(e.wire.Conn(addr).Invoke(e.ctx, "/tikvpb.Tikv/"+name, &emptypb.Empty{}, &emptypb.Empty{}))
		}
		_, _, err := e.sidecar.Get("/" + name)
		e.NoError(err)
		e.requireRefusal(e.post("/v1/pins", fmt.Sprintf(`{"store": %d, "as": "avoided", "for": "1m"}`, 1000+i)), http.StatusNotFound)
	}

	values := map[string][]string{}
	for _, sample := range e.metrics() {
		for label, value := range sample.Labels {
			if !slices.Contains(values[label], value) {
				values[label] = append(values[label], value)
			}
		}
	}
	e.ElementsMatch([]string{"0", "1", "2", "3"}, values["store"]) // Captures are held at no store.
	for label, values := range values {
		e.LessOrEqual(len(values), 20, "%s has the values %q", label, values)
		e.NotContains(strings.Join(values, " "), "invented", label)
	}
}

func TestTheSeriesOfAStoreGoWithIt(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	added, err := e.cluster.AddStore()
	e.NoError(err)
	hasSeries := func() bool {
		_, page, err := e.sidecar.Get("/metrics")
		e.NoError(err)
		return strings.Contains(string(page), fmt.Sprintf(`store="%d"`, added.ID))
	}
	e.eventually("the store has series", hasSeries)
	e.NoError(e.sidecar.PinStore(added.ID, "avoided", time.Hour))
	e.NoError(added.Remove())
	e.eventually("none is left", func() bool { return !hasSeries() })
}
