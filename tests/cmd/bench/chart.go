package main

import (
	"bytes"
	_ "embed"
	"errors"
	"math"
	"strconv"
	"text/template"

	"tikv-sidecar/tests/report"
)

//go:embed chart.svg.tmpl
var chartText string

// The plot's place in the picture, in pixels.
const (
	plotLeft, plotWidth = 112, 360
	plotTop, rowHeight  = 78, 24
	axisStep            = 0.25
)

// A chartRow is one case. Its ratios are to the best HTTP/2 peer, and its costs in µs.
type chartRow struct {
	Case, PeerName               string
	Y                            int
	Ratio, Lower, Upper          float64
	RelayRatio                   float64
	Cost, RelayCost, BestPeerCPU float64
}

func drawChart(figures *report.Report, cases []benchCase) ([]byte, error) {
	var rows []chartRow
	widest := 1.0
	for _, c := range cases {
		if row, complete := chartRowOf(figures, c.name); complete {
			row.Y = plotTop + len(rows)*rowHeight + rowHeight/2
			rows, widest = append(rows, row), max(widest, row.Upper, row.RelayRatio)
		}
	}
	if rows == nil {
		return nil, errors.New("a chart needs a case with figures of the sidecar, " + tcpRelayPath + " and an HTTP/2 peer")
	}
	steps := math.Ceil(widest / axisStep)
	var ticks []float64
	for step := 0.0; step <= steps; step += math.Ceil(steps / 8) {
		ticks = append(ticks, step*axisStep)
	}
	width := func(ratio float64) int { return int(math.Round(ratio / (steps * axisStep) * plotWidth)) }
	chart, err := template.New("chart").Funcs(template.FuncMap{
		"width": width,
		"x":     func(ratio float64) int { return plotLeft + width(ratio) },
		"plus":  func(a, b int) int { return a + b },
		"cost":  formatCost,
	}).Parse(chartText)
	if err != nil {
		return nil, err
	}
	var svg bytes.Buffer
	err = chart.Execute(&svg, map[string]any{"Rows": rows, "Ticks": ticks, "Top": plotTop, "Bottom": plotTop + len(rows)*rowHeight})
	return svg.Bytes(), err
}

func chartRowOf(figures *report.Report, caseName string) (row chartRow, complete bool) {
	complete = true
	need := func(path, metric string) float64 {
		value, found := figures.Value(caseName, path, metric)
		complete = complete && found
		return value
	}
	best := versus(sidecarPath, bestPeer)
	row = chartRow{
		Case: caseName, Cost: need(sidecarPath, cpuMetric), RelayCost: need(tcpRelayPath, cpuMetric),
		RelayRatio: need(versus(tcpRelayPath, bestPeer), cpuRatioMetric),
		Ratio:      need(best, cpuRatioMetric), Lower: need(best, cpuRatioMetric+lowerQuartile), Upper: need(best, cpuRatioMetric+upperQuartile),
	}
	for _, path := range paths {
		cpu, found := figures.Value(caseName, path.name, cpuMetric)
		if found && path.isHTTP2Peer && (row.PeerName == "" || cpu < row.BestPeerCPU) {
			row.PeerName, row.BestPeerCPU = path.name, cpu
		}
	}
	return row, complete && row.PeerName != ""
}

func formatCost(microseconds float64) string {
	if microseconds >= 100 {
		return strconv.FormatFloat(microseconds, 'f', 0, 64)
	}
	return strconv.FormatFloat(microseconds, 'f', 1, 64)
}
