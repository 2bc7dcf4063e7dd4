package main

import (
	"math"
	"slices"
	"time"
)

// A reading is the figures of one sample.
type reading struct {
	cpuPerOp, clientCPUPerOp, storeCPUPerOp float64
	opsPerSecond, p50, p99, p999, rssMB     float64
}

func readingOf(s sample) reading {
	operations := float64(len(s.latencies))
	slices.Sort(s.latencies)
	return reading{
		cpuPerOp:       microseconds(s.proxyCPU) / operations,
		clientCPUPerOp: microseconds(s.clientCPU) / operations,
		storeCPUPerOp:  microseconds(s.storeCPU) / operations,
		opsPerSecond:   operations / s.elapsed.Seconds(),
		p50:            microseconds(perMille(s.latencies, 500)),
		p99:            microseconds(perMille(s.latencies, 990)),
		p999:           microseconds(perMille(s.latencies, 999)),
		rssMB:          megabytes(s.rssBytes),
	}
}

// A series is one path's readings, round by round.
type series []reading

func (s series) of(figure func(reading) float64) []float64 {
	values := make([]float64, len(s))
	for round, r := range s {
		values[round] = figure(r)
	}
	return values
}

func (s series) cpu() []float64  { return s.of(func(r reading) float64 { return r.cpuPerOp }) }
func (s series) rate() []float64 { return s.of(func(r reading) float64 { return r.opsPerSecond }) }
func (s series) p50() []float64  { return s.of(func(r reading) float64 { return r.p50 }) }
func (s series) p99() []float64  { return s.of(func(r reading) float64 { return r.p99 }) }
func (s series) p999() []float64 { return s.of(func(r reading) float64 { return r.p999 }) }
func (s series) rss() []float64  { return s.of(func(r reading) float64 { return r.rssMB }) }

func (s series) totalCPU() []float64 {
	return s.of(func(r reading) float64 { return r.clientCPUPerOp + r.cpuPerOp + r.storeCPUPerOp })
}

// ratios and differences pair the values of the same round, which met much the same machine.
func ratios(a, b []float64) []float64 {
	return paired(a, b, func(x, y float64) float64 { return x / y })
}

func differences(a, b []float64) []float64 {
	return paired(a, b, func(x, y float64) float64 { return x - y })
}

func paired(a, b []float64, combine func(x, y float64) float64) []float64 {
	values := make([]float64, len(a))
	for round := range a {
		values[round] = combine(a[round], b[round])
	}
	return values
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func megabytes(bytes int) float64 { return float64(bytes) / 1e6 }

// perMille is a percentile in tenths, by the nearest-rank method.
func perMille(sorted []time.Duration, thousandths int) time.Duration {
	return sorted[(len(sorted)*thousandths+999)/1000-1]
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, fraction float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank, part := math.Modf(fraction * float64(len(sorted)-1))
	lower, upper := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return lower + part*(upper-lower)
}

func median(values []float64) float64 { return quantile(values, 0.5) }
