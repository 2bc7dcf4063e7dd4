package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"tikv-sidecar/tests/report"
)

const cpuMetric = "cpu_us_per_op"

var metrics = []struct {
	name string
	of   func(sample) float64
}{
	{cpuMetric, func(s sample) float64 { return microseconds(s.proxyCPU) / float64(len(s.latencies)) }},
	{"ops_per_s", func(s sample) float64 { return float64(len(s.latencies)) / s.elapsed.Seconds() }},
	{"p50_us", func(s sample) float64 { return microseconds(percentile(s.latencies, 50)) }},
	{"p99_us", func(s sample) float64 { return microseconds(percentile(s.latencies, 99)) }},
	{"rss_mb", func(s sample) float64 { return float64(s.rssBytes) / 1e6 }},
}

func addMedians(figures *report.Report, caseName string, paths []path, samples map[string][]sample) {
	for _, path := range paths {
		for _, metric := range metrics {
			var values []float64
			for _, sample := range samples[path.name] {
				values = append(values, metric.of(sample))
			}
			figures.Add(caseName, path.name, metric.name, median(values))
		}
	}
}

// writeComparison sets the sidecar's CPU against that of the cheapest HTTP/2 peer that was measured.
func writeComparison(out io.Writer, figures *report.Report, options options) {
	heading := "\nThe sidecar's CPU per operation, as a multiple of the best HTTP/2 peer's:\n"
	for _, workload := range options.workloads {
		bestPeer, bestCPU := "", math.Inf(1)
		for _, path := range options.paths {
			if cpu, _ := figures.Value(workload.name, path.name, cpuMetric); path.isHTTP2Peer && cpu < bestCPU {
				bestPeer, bestCPU = path.name, cpu
			}
		}
		if cpu, measured := figures.Value(workload.name, sidecarPath, cpuMetric); measured && bestPeer != "" {
			fmt.Fprintf(out, "%s  %-14s%.2f  (%s)\n", heading, workload.name, cpu/bestCPU, bestPeer)
			heading = ""
		}
	}
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// percentile uses the nearest-rank method.
func percentile(sorted []time.Duration, percent int) time.Duration {
	return sorted[(len(sorted)*percent+99)/100-1]
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
