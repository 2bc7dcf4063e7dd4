package main

import (
	"cmp"
	"slices"

	"tikv-sidecar/tests/report"
)

// summarise keeps the median of each figure's rounds, but the worst count of failures.
func summarise(rounds report.Report) *report.Report {
	var summary report.Report
	for _, first := range rounds.Figures {
		if _, done := summary.Value(first.Case, first.Path, first.Metric); done {
			continue
		}
		samples := slices.DeleteFunc(slices.Clone(rounds.Figures), func(f report.Figure) bool {
			return f.Path != first.Path || f.Metric != first.Metric
		})
		slices.SortFunc(samples, func(a, b report.Figure) int { return cmp.Compare(a.Value, b.Value) })
		kept := len(samples) / 2
		if slices.Contains([]string{"failed_ops", "events_lost", "violations", "wrong"}, first.Metric) {
			kept = len(samples) - 1
		}
		summary.Figures = append(summary.Figures, samples[kept])
	}
	return &summary
}

// recorder adds the figures of one case on one path.
type recorder struct {
	figures        *report.Report
	caseName, path string
}

func (r recorder) add(metric string, value float64) { r.figures.Add(r.caseName, r.path, metric, value) }

func (r recorder) addLowerBound(metric string, value float64) {
	r.figures.AddLowerBound(r.caseName, r.path, metric, value)
}
