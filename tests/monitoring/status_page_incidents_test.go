package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

// decisionsKept is how many single decisions the sidecar remembers.
const decisionsKept = 4096

func clockText(unixMS int64) string { return time.UnixMilli(unixMS).UTC().Format(time.TimeOnly) }

func incidentRow(id uint64) string { return fmt.Sprintf("#incidents [data-incident='%d']", id) }

// drawHints reads at a store that has lost its leaders, until so many reads were sent to the new one.
func drawHints(t *testing.T, c *cluster.Cluster, sidecar *harness.Sidecar, store uint64, count int) {
	const batch = 256
	stream, key := streamTo(t, c, sidecar, store), cluster.Key(int(store)-1, "watched")
	deadline := time.Now().Add(patience)
	for id := uint64(0); count > 0; {
		require.True(t, time.Now().Before(deadline), "%d hints are missing", count)
		for range batch {
			id++
			stream.Send(id, wire.RawGet(c.RequestContext(key, store), key))
		}
		for range batch {
			reply, err := stream.Recv()
			require.NoError(t, err)
			if refusal, _ := reply.Response.GetRegionError(); refusal.GetNotLeader() != nil {
				count--
			}
		}
	}
}

// steeredIncidentOf passes over the incidents of slowness that a busy machine may add.
func steeredIncidentOf(t assert.TestingT, sidecar *harness.Sidecar, store uint64) (only harness.Incident) {
	incidents, err := sidecar.Incidents()
	assert.NoError(t, err)
	incidents = slices.DeleteFunc(incidents, func(incident harness.Incident) bool {
		return incident.Store != store || incident.Requests["redirected"] == 0
	})
	if assert.Len(t, incidents, 1) {
		only = incidents[0]
	}
	return only
}

func assertSameFigures(t assert.TestingT, page *browser, incident harness.Incident) (total int) {
	figures := map[string]int{}
	for outcome, count := range incident.Requests {
		if total += count; count > 0 {
			figures[outcome] = count
		}
	}
	shown := map[string]int{}
	for _, figure := range page.each(t, incidentRow(incident.ID)+" .outcomes .figure", `e.dataset.outcome + " " + e.innerText`) {
		words := strings.Fields(strings.ReplaceAll(figure, ",", ""))
		shown[words[0]], _ = strconv.Atoi(words[1])
	}
	assert.Equal(t, figures, shown)
	assert.EqualValues(t, total, page.measure(t, incidentRow(incident.ID)+" .count", `e.innerText.replaceAll(",", "")`))
	return total
}

func TestStatusPageCountsAnIncidentThatOutgrowsTheDecisionsKept(t *testing.T) {
	t.Parallel()
	c, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	keepReading(t, sidecar)
	page := openStatusPage(t, sidecar)
	awaitSummary(t, page, "5 stores: all healthy")
	require.NoError(t, page.evaluate(`window.counts = {};
		new MutationObserver(() => document.querySelectorAll("#incidents .count").forEach(count =>
			(counts[count.closest("tr").dataset.incident] ??= []).push(Number(count.textContent.replaceAll(",", ""))))
		).observe(document.querySelector("#incidents"), {subtree: true, childList: true, characterData: true})`, nil))
	fallIll := func(store uint64) {
		c.Store(store).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
		_, err := sidecar.WaitState(store, "half-dead")
		require.NoError(t, err)
		c.Store(store).MoveLeaders()
	}

	fallIll(1)
	for range 2 {
		drawHints(t, c, sidecar, 1, decisionsKept/2+1)
		eventually(t, func(t *assert.CollectT) { assertSameFigures(t, page, steeredIncidentOf(t, sidecar, 1)) })
	}
	assert.Contains(t, page.text(t, incidentRow(steeredIncidentOf(t, sidecar, 1).ID)+" .when"), "ongoing")

	t.Log("it ends, and another store's decisions push all of its own out")
	require.NoError(t, c.Store(1).Heal())
	fallIll(2)
	var ended harness.Incident
	eventually(t, func(t *assert.CollectT) {
		ended = steeredIncidentOf(t, sidecar, 1)
		assert.NotZero(t, ended.EndUnixMS)
	})
	drawHints(t, c, sidecar, 2, decisionsKept)
	page.click(t, storeItem(1)+" a")
	showsItEnded := func(t *assert.CollectT) {
		assert.Greater(t, assertSameFigures(t, page, ended), decisionsKept)
		assert.Regexp(t, clockText(ended.StartUnixMS)+" to .*"+clockText(ended.EndUnixMS)+
			" lasted .* Store 1 .* Longest wait .* Leaders moved after", page.text(t, incidentRow(ended.ID)))
		assert.Contains(t, page.text(t, "#decisions"), "the incidents count every request")
	}
	eventually(t, showsItEnded)

	t.Log("the sidecar restarts")
	require.NoError(t, sidecar.Stop())
	awaitSummary(t, page, "The sidecar does not answer")
	require.NoError(t, sidecar.Relaunch())
	eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, page.texts(t, "#outage"))
		showsItEnded(t)
	})

	var counts []int
	require.NoError(t, page.evaluate(fmt.Sprintf("counts[%d]", ended.ID), &counts))
	assert.True(t, slices.IsSorted(counts), "the count fell: %v", counts)
	assert.GreaterOrEqual(t, len(slices.Compact(counts)), 2)
}

func TestStatusPageListsAFullRecordOfIncidentsAndFetchesItOnce(t *testing.T) {
	t.Parallel()
	const kept, goneStore = 1000, 77
	_, sidecar := startSidecar(t, cluster.Config{}, harness.Options{})
	require.NoError(t, sidecar.Stop())
	var saved []object
	for id := range kept {
		start := time.Date(2020, time.March, 1, 23, 59, 0, 0, time.UTC).AddDate(0, 0, id+1-kept).UnixMilli()
		saved = append(saved, object{
			"id": id + 1, "store": goneStore, "address": markup, "cause": "cut_link", "evidence": markup, "mode": "observe",
			"start_unix_ms": start, "end_unix_ms": start + 125_400, "duration_ms": 125_400, "leaders_moved_unix_ms": start + 950,
			"requests": object{"failed": 1092, "delayed": 3}, "would": object{"detoured": 1095}, "longest_wait_ms": 12_260,
		})
	}
	file, err := json.Marshal(object{"format": 1, "incidents": saved})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(sidecar.StateDir, "incidents.json"), file, 0o600))
	require.NoError(t, sidecar.Relaunch())
	require.NoError(t, sidecar.WaitReady())

	page := openStatusPage(t, sidecar)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{
			"1 Mar 2020, 23:59:00 to 2 Mar 2020, 00:01:05 lasted 2 min 5 s, in observe mode",
			"Store 77 cut link " + markup + " " + markup,
			"1,095 requests 3 delayed, 1,092 failed In enforce mode: 1,095 detoured",
			"Longest wait 12.3 s Leaders moved after 950 ms",
		}, page.texts(t, "#incidents tr:first-child td"))
	})
	assert.Empty(t, page.texts(t, "img"))
	assertContrast(t, page)
	assert.Equal(t, "Show earlier incidents (994 more)", page.text(t, "#more-incidents"))
	page.click(t, "#more-incidents button")
	assert.Len(t, page.texts(t, "#incidents tr"), 56)

	page.click(t, incidentRow(kept)+" a")
	eventually(t, func(t *assert.CollectT) {
		assert.Regexp(t, "^Store 77 .* It has left the cluster", page.text(t, "#chosen"))
		var sizes []int
		assert.NoError(t, page.evaluate(`performance.getEntriesByType("resource")
			.filter(entry => entry.name.includes("v1/incidents")).map(entry => entry.decodedBodySize)`, &sizes))
		if assert.Greater(t, len(sizes), 1) {
			assert.Less(t, slices.Max(sizes[1:]), sizes[0]/kept)
		}
	})
}
