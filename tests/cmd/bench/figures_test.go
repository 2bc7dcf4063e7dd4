package main

import (
	"encoding/xml"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/report"
)

func TestPercentileIsByNearestRank(t *testing.T) {
	sorted := make([]time.Duration, 200)
	for i := range sorted {
		sorted[i] = time.Duration(i + 1)
	}
	require.EqualValues(t, 100, perMille(sorted, 500))
	require.EqualValues(t, 198, perMille(sorted, 990))
	require.EqualValues(t, 200, perMille(sorted, 999))
	require.EqualValues(t, 1, perMille(sorted[:1], 990))
}

func TestQuantilesInterpolate(t *testing.T) {
	require.Equal(t, 2.0, median([]float64{9, 1, 2}))
	require.Equal(t, 2.5, median([]float64{9, 1, 3, 2}))
	require.Equal(t, 4.5, quantile([]float64{9, 1, 3, 2}, 0.75))
	require.Equal(t, 7.0, quantile([]float64{7}, 0.25))
}

// threeRounds is a run of the first case on a machine whose speed changes from round to round.
func threeRounds() *report.Report {
	byPath := results{}
	for path, costs := range map[string][]float64{
		"direct": {0, 0, 0}, "sidecar": {10, 30, 36}, "haproxy-tcp": {5, 10, 20},
		"haproxy-h2": {15, 90, 90}, "nginx": {20, 40, 36}, "nghttpx": {25, 50, 50},
	} {
		for _, cost := range costs {
			byPath[path] = append(byPath[path], reading{cpuPerOp: cost, clientCPUPerOp: 40, storeCPUPerOp: 20, opsPerSecond: 1000, p50: 100 + cost, p99: 200 - cost})
		}
	}
	figures := recorder{&report.Report{}, cases[0].name}
	byPath.record(figures, addedLatencies)
	return figures.figures
}

func TestVerdicts(t *testing.T) {
	for target, want := range map[target][2]string{
		// Paired with nginx in every round, though haproxy-h2 was cheaper in the first.
		atMost("sidecar/best-h2", "cpu_ratio", 0.95):     {"0.75 (0.62 to 0.88)", "met"},
		atMost("sidecar/best-h2", "cpu_ratio", 0.75):     {"0.75 (0.62 to 0.88)", "met, within the spread"},
		below("sidecar/best-h2", "cpu_ratio", 0.75):      {"0.75 (0.62 to 0.88)", "MISSED, within the spread"},
		atMost("sidecar/haproxy-tcp", "cpu_ratio", 1.15): {"2.00 (1.90 to 2.50)", "MISSED"},
		below("sidecar/nginx", "p50_diff_us", 0):         {"-10.00 (-10.00 to -5.00)", "met"},
		atMost("sidecar", "added_p50_us", 40):            {"30.00 (20.00 to 33.00)", "met"},
		atMost("sidecar", "total_cpu_us_per_op", 90):     {"90.00 (80.00 to 93.00)", "met, within the spread"},
		atMost("sidecar/direct", "total_cpu_ratio", 1):   {"1.50 (1.33 to 1.55)", "MISSED"},
		// Paired with haproxy-h2, whose p99 is the lowest though it is not the cheapest.
		withinSpreadOf("sidecar/best-h2", "p99_diff_us", 0):  {"54.00 (29.50 to 57.00)", "MISSED"},
		withinSpreadOf("sidecar/best-h2", "p99_diff_us", 30): {"54.00 (29.50 to 57.00)", "met, within the spread"},
		atMost("sidecar", "idle_rss_mb", 30):                 {"-", "not measured"},
	} {
		measured, verdict := target.judge(threeRounds(), cases[0].name)
		require.Equal(t, want, [2]string{measured, verdict}, "%s of %s", target.metric, target.path)
	}
}

func TestChartIsDrawnFromSavedFigures(t *testing.T) {
	file := filepath.Join(t.TempDir(), "figures.json")
	require.NoError(t, threeRounds().WriteJSONFile(file))
	saved, err := report.ReadJSONFile(file)
	require.NoError(t, err)
	svg, err := drawChart(saved, cases)
	require.NoError(t, err)

	var picture struct {
		Groups []struct {
			Texts []string `xml:"text"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal(svg, &picture))
	require.Len(t, picture.Groups, 2, "the headings, and the one case that was measured")
	require.Equal(t, []string{"unary-1", "0.75", "30.0", "10.0", "36.0", "nginx"}, picture.Groups[1].Texts)

	_, err = drawChart(&report.Report{}, cases)
	require.ErrorContains(t, err, "a chart needs")
}
