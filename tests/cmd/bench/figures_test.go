package main

import (
	"strings"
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

func TestMedian(t *testing.T) {
	require.Equal(t, 2.0, median([]float64{9, 1, 2}))
	require.Equal(t, 2.5, median([]float64{9, 1, 3, 2}))
}

func TestSidecarIsComparedWithTheCheapestHTTP2Peer(t *testing.T) {
	var figures report.Report
	for path, cpu := range map[string]float64{
		"direct": 0, "sidecar": 15, "haproxy-tcp": 10, "haproxy-h2": 30, "nginx": 20, "nghttpx": 25,
	} {
		figures.Add(workloads[0].name, path, cpuMetric, cpu)
	}
	var out strings.Builder
	writeComparison(&out, &figures, options{workloads: workloads[:1], paths: paths})
	require.Contains(t, out.String(), "0.75  (nginx)")
}
