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
	require.EqualValues(t, 100, percentile(sorted, 50))
	require.EqualValues(t, 198, percentile(sorted, 99))
	require.EqualValues(t, 1, percentile(sorted[:1], 99))
}

func TestQuantilesInterpolate(t *testing.T) {
	require.Equal(t, 2.0, median([]float64{9, 1, 2}))
	require.Equal(t, 2.5, median([]float64{9, 1, 3, 2}))
	require.Equal(t, 4.5, quantile([]float64{9, 1, 3, 2}, 0.75))
	require.Equal(t, 7.0, quantile([]float64{7}, 0.25))
}

// threeRounds is a run of the first case on a machine whose speed changes from round to round.
func threeRounds() *report.Report {
	byPath := map[string]series{}
	for path, costs := range map[string][]float64{
		"direct": {0, 0, 0}, "sidecar": {10, 30, 36}, "haproxy-tcp": {5, 10, 20},
		"haproxy-h2": {15, 90, 90}, "nginx": {20, 40, 36}, "nghttpx": {25, 50, 50},
	} {
		for _, cost := range costs {
			byPath[path] = append(byPath[path], reading{cpuPerOp: cost, p50: 100 + cost})
		}
	}
	figures := recorder{&report.Report{}, cases[0].name}
	workload{callers: 1}.addPaths(figures, byPath)
	workload{callers: 1}.addComparisons(figures, byPath)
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
		atMost("sidecar", "idle_rss_mb", 30):             {"-", "not measured"},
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
