package monitoring

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

// markup stands for any text from outside, which the page must show as it is.
const markup = `<img src=x onerror=document.title=1><b>8.5</b>&amp;`

func openStatusPage(t *testing.T, sidecar *harness.Sidecar) *browser {
	page := openBrowser(t)
	page.visit(t, "http://"+sidecar.AdminAddr+"/")
	t.Cleanup(func() { assert.Empty(t, page.complaints) })
	return page
}

func storeItem(id int) string { return fmt.Sprintf("#stores [data-store='%d']", id) }

func awaitSummary(t *testing.T, page *browser, summary string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, summary, page.text(t, "#summary")) })
}

func TestStatusPageFollowsAnIncident(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{StoreVersion: markup}, harness.Options{})
	status, err := sidecar.Status()
	require.NoError(t, err)
	keepReading(t, sidecar)
	named := wire.NewTLS(sidecar.Addr, c.ID, nil, grpc.WithUserAgent(markup))
	defer named.Close()
	_, err = named.StoreAddr(t.Context(), 1)
	require.NoError(t, err)
	page := openStatusPage(t, sidecar)

	t.Log("at rest")
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "5 stores: all healthy", page.text(t, "#summary"))
		assert.Equal(t, []string{"enforce", "off", status.Version}, page.texts(t, "#mode, #tls, #version"))
		assert.Contains(t, c.PDAddrs(), page.text(t, "#pd"))
		assert.Regexp(t, `^p99 [\d.]+ m?s$`, page.text(t, storeItem(3)+" .brief"))
		assert.Contains(t, page.text(t, "#clients"), markup)
		assert.Regexp(t, `Other calls: .* [1-9][\d,]* requests?, mean`, page.text(t, "#pd-requests"))
	})

	t.Log("store 3 is half-dead, and its leaders have left")
	c.Store(3).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	store, err := sidecar.WaitState(3, "half-dead")
	require.NoError(t, err)
	c.Store(3).MoveLeaders()
	collectHints(t, c, store)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "5 stores: 1 half-dead", page.text(t, "#summary"))
		assert.Regexp(t, `^Store 3 .* half-dead for .* rejects every read as busy`, page.text(t, "#stores li:first-child"))
		assert.Equal(t, []string{"true"}, page.each(t, storeItem(3)+" path", "e.getTotalLength() > 0"))
		assert.Regexp(t, `healthy .*half-dead\]$`, fmt.Sprint(page.each(t, storeItem(3)+" .timeline span", "e.dataset.state")))
		assert.Regexp(t, `Store 3 half-dead .* Sent to the new leader The leader is confirmed on another store RawGet`,
			page.texts(t, "#decisions [data-action=hint]"))
		assertTimelineIsFilled(t, page, 3)
	})
	assert.NotContains(t, page.text(t, "#decisions"), "would have")
	assertContrast(t, page)

	t.Log("it is healed, and an operator pins store 5")
	require.NoError(t, c.Store(3).Heal())
	require.NoError(t, sidecar.PinStore(5, "trusted", time.Hour))
	page.click(t, storeItem(5)+" a")
	eventually(t, func(t *assert.CollectT) {
		assert.Regexp(t, `half-dead .*healthy\]$`, fmt.Sprint(page.each(t, storeItem(3)+" .timeline span", "e.dataset.state")))
		assert.Regexp(t, `^pinned as trusted, \d+ (min|h) left$`, page.text(t, storeItem(5)+" .pin"))
		assert.Equal(t, markup, page.text(t, "#chosen .version"))
		assert.Empty(t, page.texts(t, "#decisions [data-store='3'], #incidents [data-store='3']"))
	})
	assert.Empty(t, page.texts(t, "img, .version *"))
}

// collectHints asks a store for a region that has left it, until that has brought several hints.
// client-go alone might find the new leaders through followers, and get none.
func collectHints(t *testing.T, c *cluster.Cluster, store harness.Store) {
	client := wire.New(c.PDAddrs()[0], c.ID)
	defer client.Close()
	key, hints := cluster.Key(int(store.ID)-1, "watched"), 0
	eventually(t, func(collect *assert.CollectT) {
		response, err := client.Send(t.Context(), store.Listen, wire.Unary, wire.RawGet(c.RequestContext(key, store.ID), key))
		if err == nil && response.Resp.(*kvrpcpb.RawGetResponse).GetRegionError().GetNotLeader() != nil {
			hints++
		}
		assert.GreaterOrEqual(collect, hints, 3)
	})
}

// The sidecar is younger than the history's window, so this holds only if the timeline is scaled to
// its uptime.
func assertTimelineIsFilled(t assert.TestingT, page *browser, store int) {
	share := 0.0
	for _, width := range page.each(t, storeItem(store)+" .timeline span", "e.offsetWidth / e.parentNode.offsetWidth") {
		value, err := strconv.ParseFloat(width, 64)
		assert.NoError(t, err)
		share += value
	}
	assert.InDelta(t, 1, share, 0.2)
}

func TestStatusPageMarksWhatWasOnlyObserved(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{Mode: "observe"})
	keepReading(t, sidecar)
	c.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	store, err := sidecar.WaitState(1, "half-dead")
	require.NoError(t, err)
	c.Store(1).MoveLeaders()
	client := wire.New(c.PDAddrs()[0], c.ID)
	defer client.Close()
	ctx, key := t.Context(), cluster.Key(0, "watched")
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		client.Send(ctx, store.Listen, wire.Unary, wire.RawGet(c.RequestContext(key, 1), key)) // Only to be decided on.
		assert.Equal(t, "observe", page.text(t, "#mode"))
		assert.Contains(t, page.text(t, "#notices"), "what enforce would have done")
		assert.NotEmpty(t, page.texts(t, "#decisions [data-store='1']"))
		assert.Contains(t, page.text(t, storeItem(1)+" .doing"), "only observes. It would send")
		assert.Regexp(t, `^In enforce mode: \d`, page.text(t, "#incidents [data-store='1'] .would"))
	})
	for _, decision := range page.texts(t, ".decision") {
		assert.Regexp(t, "^would have ", decision)
	}
}

func TestStatusPageCallsNothingHealthyThatItHasNotJudgedSo(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	keepReading(t, sidecar)
	c.Store(2).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	ill, err := sidecar.WaitState(2, "half-dead")
	require.NoError(t, err)
	page := openStatusPage(t, sidecar)

	t.Log("the half-dead store is pinned as trusted, and a healthy one as avoided")
	require.NoError(t, sidecar.PinStore(2, "trusted", time.Hour))
	require.NoError(t, sidecar.PinStore(4, "avoided", time.Hour))
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "5 stores: 1 half-dead, 1 pinned as avoided", page.text(t, "#summary"))
		assert.Regexp(t, `^half-dead for .* pinned as trusted`, page.text(t, storeItem(2)+" .condition"))
		assert.Contains(t, page.text(t, storeItem(2)+" .doing"), "steers nothing")
		assert.Regexp(t, `pinned as avoided.* it is judged healthy$`, page.text(t, storeItem(4)+" .condition"))
	})
	assertContrast(t, page)

	t.Log("unpinned, it has been half-dead since before the pin")
	require.NoError(t, sidecar.PinStore(2, "none", time.Hour))
	eventually(t, func(t *assert.CollectT) { assert.Empty(t, page.texts(t, storeItem(2)+" .pin")) })
	// The sidecar works its times out from the wall clock, so they may be a millisecond off.
	since := page.each(t, storeItem(2)+" .since", "e.title")
	require.Len(t, since, 1)
	assert.Contains(t, []string{"since " + clockText(ill.SinceUnixMS-2), "since " + clockText(ill.SinceUnixMS+2)}, since[0])
}

func TestStatusPageJudgesNoStoreInPassthrough(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{Config: "mode = 'enforce'\n"})
	require.NoError(t, sidecar.SetMode("passthrough"))
	require.ErrorIs(t, sidecar.Reload("mode = 'enforce'\nworkers = 'many'\n"), harness.ErrReloadRefused)
	c.Store(2).Stop()
	page := openStatusPage(t, sidecar)
	awaitSummary(t, page, "5 stores: not judged")
	assert.Equal(t, []string{"not-judged"}, page.each(t, "#summary", "e.dataset.state"))
	assert.Equal(t, "not judged", page.text(t, storeItem(2)+" .brief"))
	assert.NotContains(t, page.text(t, "#stores"), "healthy")
	assert.Regexp(t, `reload of its config was refused: .*workers.* switched by hand. A restart goes back to enforce`,
		page.text(t, "#notices"))
	assertContrast(t, page)
}

func TestStatusPageIsNotGreenWhileWritesGoUnanswered(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	c.Store(1).SetFaults(cluster.Faults{WritesHang: true})
	stream, key := streamTo(t, c, sidecar, 1), cluster.Key(0, "written")
	for id := range uint64(3) {
		stream.Send(id+1, wire.RawPut(c.RequestContext(key, 1), key, "value"))
	}
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, page.text(t, "#summary"), "5 stores: 1 with unanswered requests")
		assert.Regexp(t, `^\d+ open, 3 overdue, the oldest for \d`, page.text(t, storeItem(1)+" .backlog"))
		assert.Regexp(t, `ongoing .* Store 1 unanswered requests .* 3 overdue`, page.text(t, "#incidents tr:first-child"))
	})
	assert.NotEqual(t, []string{"healthy"}, page.each(t, "#summary", "e.dataset.state"))
}

// streamTo opens a BatchCommands call to a store, through the sidecar.
func streamTo(t *testing.T, c *cluster.Cluster, sidecar *harness.Sidecar, store uint64) *wire.Stream {
	stores, err := sidecar.Stores()
	require.NoError(t, err)
	client := wire.New(sidecar.Addr, c.ID)
	t.Cleanup(client.Close)
	stream, err := client.OpenStream(t.Context(), stores[store].Listen)
	require.NoError(t, err)
	return stream
}

func TestStatusPageSaysWhenPDGivesNoTimestamps(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	client := wire.New(sidecar.Addr, c.ID)
	defer client.Close()
	c.PDLeader().SetStalled(true)
	page := openStatusPage(t, sidecar)
	eventually(t, func(collect *assert.CollectT) {
		if stream, err := pdpb.NewPDClient(client.Conn(sidecar.Addr)).Tso(t.Context()); assert.NoError(collect, err) {
			stream.Send(&pdpb.TsoRequest{Header: &pdpb.RequestHeader{ClusterId: c.ID}, Count: 1})
			_, err = stream.Recv()
			assert.Error(collect, err)
		}
		assert.Regexp(collect, `^PD gives no timestamps\.`, page.text(collect, "#summary"))
		assert.Regexp(collect, `clients can begin and commit no transaction.* [1-9]\d* failed`, page.text(collect, "#notices"))
		assert.Contains(collect, page.text(collect, "#incidents"), "PD no timestamps")
	})
}

func TestStatusPageSaysWhoStoppedAnswering(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	page := openStatusPage(t, sidecar)
	showsTheStores := func(t *assert.CollectT) {
		assert.Contains(t, page.text(t, "#summary"), "5 stores")
		assert.Empty(t, page.texts(t, "#outage"))
	}
	eventually(t, showsTheStores)

	sidecar.Kill()
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "The sidecar does not answer", page.text(t, "#summary"))
		assert.Contains(t, page.text(t, "#outage"), "What follows is from")
		assert.Len(t, page.texts(t, ".stale #stores li"), 5)
	})
	assertContrast(t, page)

	c.StopPD()
	require.NoError(t, sidecar.Relaunch())
	members := strings.Join(slices.Sorted(slices.Values(c.PDAddrs())), ", ")
	eventually(t, func(t *assert.CollectT) {
		showsTheStores(t)
		assert.Equal(t, "unreachable", page.text(t, "#pd"))
		assert.Equal(t, "PD does not answer. Nothing is listening at "+members+". Until it is back, clients can "+
			"begin no transaction and look up no region. The errors in full", page.text(t, "#notices"))
	})
	page.click(t, "#notices summary")
	awaitPoll(t, page)
	assert.Contains(t, page.text(t, "#notices"), "cannot connect")
	assertContrast(t, page)
}

// awaitPoll returns once the page has drawn a later answer of the sidecar.
func awaitPoll(t *testing.T, page *browser) {
	before := page.text(t, "#updated")
	eventually(t, func(t *assert.CollectT) { assert.NotEqual(t, before, page.text(t, "#updated")) })
}

func TestStatusPagePutsEachFailureOfPDInPlainWords(t *testing.T) {
	t.Parallel()
	_, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) { assert.Contains(t, page.text(t, "#summary"), "5 stores") })
	for problem, words := range map[string]string{
		"no member has been asked yet":                           "No member has been reached yet.",
		"b:1: no answer in time; [::1]:2: no answer to a ping":   "No answer comes in time from [::1]:2, b:1.",
		"a:1: cannot resolve: Name or service not known":         "No address is found for a:1.",
		"a:1: TLS: the peer does not speak TLS":                  "The TLS handshake fails with a:1.",
		"a:1: it belongs to another cluster, 7":                  "Another cluster's PD answers at a:1.",
		"a:1: it is not a PD: it does not know GetMembers":       "Something other than PD answers at a:1.",
		"a:1: rpc error; code 2; b:1: the connection was closed": "Calls fail at a:1. The connection is dropped by b:1.",
	} {
		var got string
		require.NoError(t, page.evaluate(fmt.Sprintf("plainPdProblem(%q)", problem), &got))
		assert.Equal(t, words, got)
	}
}
