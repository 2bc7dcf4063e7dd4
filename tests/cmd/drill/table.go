package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/workload"
)

func printCase(out io.Writer, c drillCase, figures *report.Report) error {
	for _, table := range tablesOf(figures) {
		fmt.Fprintln(out)
		if err := table.WriteTable(out); err != nil {
			return err
		}
	}
	met := 0
	for _, t := range c.targets {
		verdict := t.judge(figures, c.name)
		if verdict == targetMet {
			met++
		}
		if verdict != targetMet || c.scenario == nil { // A scenario has too many to list.
			fmt.Fprintf(out, "  %v: %s\n", t, verdict)
		}
	}
	_, err := fmt.Fprintf(out, "  %d of %d targets met\n", met, len(c.targets))
	return err
}

// tablesOf gives each kind of operation rows in place of columns, which would not fit a terminal.
func tablesOf(figures *report.Report) []report.Report {
	var byKind, rest report.Report
	for _, kind := range workload.Kinds {
		for _, figure := range figures.Figures {
			if metric, found := strings.CutPrefix(figure.Metric, metricOf(kind, "")); found {
				byKind.Add(figure.Case+" "+string(kind), figure.Path, metric, figure.Value)
			}
		}
	}
	for _, figure := range figures.Figures {
		if kind, _, _ := strings.Cut(figure.Metric, "_"); !slices.Contains(workload.Kinds, workload.Kind(kind)) {
			rest.Figures = append(rest.Figures, figure)
		}
	}
	return slices.DeleteFunc([]report.Report{byKind, rest}, func(r report.Report) bool { return r.Figures == nil })
}
