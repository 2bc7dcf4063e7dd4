package main

import (
	"bytes"
	_ "embed"
	"math"
	"os"
	"text/template"
	"time"

	"tikv-sidecar/tests/workload"
)

//go:embed chart.svg.tmpl
var chartText string

// In pixels. Each path has a panel, whose axis runs over the powers of ten from 1 ms to 100 s.
const (
	plotLeft, plotWidth       = 64, 720
	firstPanelTop, panelPitch = 76, 150
	decadeHeight, decades     = 24, 5
)

var kindColours = map[workload.Kind]string{
	workload.Snapshot: "#3b82e6", workload.Point: "#2aa198", workload.Raw: "#b36ae2", workload.Write: "#d9822b",
}

type chartPanel struct {
	Path     string
	Top      int
	Suffered int
	Total    int
	Dots     map[workload.Kind][][2]int
}

type chartTick struct {
	Label string
	At    int
}

// drawChart plots each operation's latency against the time at which it began.
func (e *episode) drawChart(path, caseName string, clients []*workload.Client) error {
	first, last := e.faultAt.Add(-leadIn), e.healedAt.Add(leadOut)
	x := func(at time.Time) int { return plotLeft + int(plotWidth*at.Sub(first)/last.Sub(first)) }
	y := func(took time.Duration) int {
		return int(decadeHeight * (decades - math.Log10(max(1, milliseconds(took)))))
	}
	var panels []chartPanel
	for index, client := range clients {
		panel := chartPanel{Path: client.Name, Top: firstPanelTop + index*panelPitch, Dots: map[workload.Kind][][2]int{}}
		for _, op := range e.operations {
			if op.Client != client.Name || op.Began.After(last) {
				continue
			}
			panel.Total++
			if op.Suffered() {
				panel.Suffered++
			}
			panel.Dots[op.Kind] = append(panel.Dots[op.Kind], [2]int{x(op.Began), y(op.Took)})
		}
		panels = append(panels, panel)
	}
	var times, latencies []chartTick
	for at := e.faultAt; !at.After(last); at = at.Add(5 * time.Second) {
		times = append(times, chartTick{at.Sub(e.faultAt).String(), x(at)})
	}
	for took := time.Millisecond; took < time.Minute; took *= 10 {
		latencies = append(latencies, chartTick{took.String(), y(took)})
	}
	chart, err := template.New("chart").Funcs(template.FuncMap{
		"plus":  func(a, b int) int { return a + b },
		"times": func(a, b int) int { return a * b },
	}).Parse(chartText)
	if err != nil {
		return err
	}
	var svg bytes.Buffer
	if err := chart.Execute(&svg, map[string]any{
		"Case": caseName, "Servers": e.servers, "Panels": panels, "Times": times, "Latencies": latencies,
		"Kinds": workload.Kinds, "Colours": kindColours, "Left": plotLeft, "Width": plotWidth,
		"FaultLeft": x(e.faultAt), "FaultWidth": x(e.healedAt) - x(e.faultAt),
		"PanelHeight": decades * decadeHeight, "Bottom": panels[len(panels)-1].Top + decades*decadeHeight,
	}); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
