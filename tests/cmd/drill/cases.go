package main

import (
	"context"
	"fmt"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/report"
)

const (
	directPath  = "direct"
	sidecarPath = "sidecar"
)

type drillCase struct {
	name, summary string
	measure       func(ctx context.Context, path string, figures recorder) error
	targets       []target
}

var cases = []drillCase{
	{
		name:    "half-dead",
		summary: "a store answers every read busy, and its leaders move away",
		measure: recovery{
			fault:   func(s *cluster.Store) { s.SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy}) },
			verdict: "half-dead",
		}.measure,
		targets: []target{atMost("recovery_ms", 1000), fractionOfDirect("recovery_ms", 30), atMost("failed_ops", 0)},
	},
	{
		name:    "refused",
		summary: "a store is killed, and others are elected",
		measure: recovery{fault: (*cluster.Store).Stop, verdict: "down"}.measure,
		targets: []target{atMost("recovery_ms", 500), fractionOfDirect("recovery_ms", 1), atMost("failed_ops", 0)},
	},
}

// target is an upper limit for one of the sidecar's figures.
type target struct {
	metric, wording string
	limit           func(direct float64) float64
}

func atMost(metric string, limit float64) target {
	return target{metric, fmt.Sprint("at most ", limit), func(float64) float64 { return limit }}
}

func fractionOfDirect(metric string, divisor float64) target {
	wording := fmt.Sprintf("at most 1/%v of direct", divisor)
	if divisor == 1 {
		wording = "no more than direct"
	}
	return target{metric, wording, func(direct float64) float64 { return direct / divisor }}
}

func (t target) judge(figures *report.Report, caseName string) string {
	direct, _ := figures.Value(caseName, directPath, t.metric)
	verdict := "MISSED"
	if value, measured := figures.Value(caseName, sidecarPath, t.metric); measured && value <= t.limit(direct) {
		verdict = "met"
	}
	return fmt.Sprintf("%s %s: %s", t.metric, t.wording, verdict)
}
