package monitoring

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

func openStatusPage(t *testing.T, sidecar *harness.Sidecar) *browser {
	page := openBrowser(t)
	page.visit(t, "http://"+sidecar.AdminAddr+"/")
	t.Cleanup(func() { assert.Empty(t, page.complaints) })
	return page
}

func storeRow(id int) string { return fmt.Sprintf("#stores [data-store='%d']", id) }

func TestStatusPageFollowsAnIncident(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='run'"><b>8.5</b>&amp;`
	c, sidecar := startSidecar(t, cluster.Config{StoreVersion: markup}, harness.Options{})
	status, err := sidecar.Status()
	require.NoError(t, err)
	keepReading(t, sidecar)
	page := openStatusPage(t, sidecar)

	t.Log("at rest")
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "5 stores: all healthy", page.text(t, "#summary"))
		assert.Equal(t, []string{"enforce", "off", status.Version}, page.texts(t, "#mode, #tls, #version"))
		assert.Contains(t, c.PDAddrs(), page.text(t, "#pd"))
		assert.Regexp(t, `^p99 [\d.]+ m?s mean [\d.]+ m?s$`, page.text(t, storeRow(3)+" .latency"))
		assert.Equal(t, []string{"true"}, page.each(t, storeRow(3)+" path", "e.getTotalLength() > 0"))
	})
	assert.Equal(t, markup, page.text(t, storeRow(3)+" .version"))
	assert.Empty(t, page.texts(t, "img, .version *"))

	t.Log("store 3 is half-dead, and its leaders have left")
	c.Store(3).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	store, err := sidecar.WaitState(3, "half-dead")
	require.NoError(t, err)
	c.Store(3).MoveLeaders()
	collectHints(t, c, store)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "5 stores: 1 half-dead", page.text(t, "#summary"))
		assert.Regexp(t, `^Store 3 .* half-dead for .* rejects every read as busy`, page.text(t, "#stores tr:first-child"))
		assert.Regexp(t, `^\[healthy .*half-dead\]$`, fmt.Sprint(page.each(t, storeRow(3)+" .timeline span", "e.dataset.state")))
		assert.Regexp(t, `Sent to the new leader the leader is confirmed on another store Store 3 half-dead .* RawGet`,
			page.texts(t, "#decisions [data-action=hint]"))
		assertTimelineIsFilled(t, page, 3)
		assertDecisionsAreGrouped(t, page, sidecar)
	})
	assert.NotContains(t, page.text(t, "#decisions"), "would have")

	t.Log("it is healed, and an operator pins store 5")
	require.NoError(t, c.Store(3).Heal())
	require.NoError(t, sidecar.PinStore(5, "trusted", time.Hour))
	page.click(t, storeRow(5)+" a")
	eventually(t, func(t *assert.CollectT) {
		assert.Regexp(t, `half-dead .*healthy\]$`, fmt.Sprint(page.each(t, storeRow(3)+" .timeline span", "e.dataset.state")))
		assert.Regexp(t, `^pinned as trusted, \d+ (min|h) left$`, page.text(t, storeRow(5)+" .pin"))
		assert.Contains(t, page.text(t, "#scope"), "Store 5 only")
		assert.Empty(t, page.texts(t, "#decisions [data-store='3']"))
	})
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
	for _, width := range page.each(t, storeRow(store)+" .timeline span", "e.offsetWidth / e.parentNode.offsetWidth") {
		value, err := strconv.ParseFloat(width, 64)
		assert.NoError(t, err)
		share += value
	}
	assert.InDelta(t, 1, share, 0.2)
}

func assertDecisionsAreGrouped(t assert.TestingT, page *browser, sidecar *harness.Sidecar) {
	metrics, err := sidecar.Metrics()
	assert.NoError(t, err)
	rows, total := page.texts(t, "#decisions [data-action=hint] .count"), 0
	for _, row := range rows {
		count, err := strconv.Atoi(row)
		assert.NoError(t, err)
		total += count
	}
	assert.EqualValues(t, metrics.Sum("tikv_sidecar_interventions_total", "action", "hint"), total)
	assert.Less(t, len(rows), total)
}

func TestStatusPageMarksWhatWasOnlyObserved(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{Mode: "observe"})
	keepReading(t, sidecar)
	c.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	c.Store(1).MoveLeaders()
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, "observe", page.text(t, "#mode"))
		assert.Contains(t, page.text(t, "#notices"), "what enforce would have done")
		assert.NotEmpty(t, page.texts(t, "#decisions [data-store='1']"))
	})
	for _, decision := range page.texts(t, ".decision") {
		assert.Regexp(t, "^would have ", decision)
	}
}

func TestStatusPageShowsIllStoresFirstAmongMany(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{Stores: 20}, harness.Options{})
	keepReading(t, sidecar)
	c.Store(19).Stop()
	c.Store(17).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"Store 19", "Store 17"}, page.texts(t, "#stores tr:nth-child(-n+2) a"))
		assert.Len(t, page.texts(t, "#stores tr"), 12)
		assert.Equal(t, "Show 8 more healthy stores", page.text(t, "#more"))
	})
	page.click(t, "#more button")
	assert.Len(t, page.texts(t, "#stores tr"), 20)
	page.typeInto(t, "#filter", c.Store(14).Addr())
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, []string{"Store 14"}, page.texts(t, "#stores a")) })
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
		assert.Len(t, page.texts(t, ".stale #stores tr"), 5)
	})

	c.StopPD()
	require.NoError(t, sidecar.Relaunch())
	eventually(t, func(t *assert.CollectT) {
		showsTheStores(t)
		assert.Equal(t, "unreachable", page.text(t, "#pd"))
		assert.Contains(t, page.text(t, "#notices"), "PD does not answer")
	})
}
