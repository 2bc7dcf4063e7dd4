package main

import (
	"fmt"
	"io"
	"text/tabwriter"

	"tikv-sidecar/tests/report"
)

// A target is a ceiling for one figure of a case.
type target struct {
	path, metric string
	limit        float64
	isStrict     bool
}

func atMost(path, metric string, limit float64) target { return target{path, metric, limit, false} }

func below(path, metric string, limit float64) target { return target{path, metric, limit, true} }

func (t target) String() string {
	if t.isStrict {
		return fmt.Sprint("below ", t.limit)
	}
	return fmt.Sprint("at most ", t.limit)
}

func (t target) isMetBy(value float64) bool {
	return value < t.limit || (value == t.limit && !t.isStrict)
}

// judge goes by the median, and says so when the quartiles lie on both sides of the limit.
func (t target) judge(figures *report.Report, caseName string) (measured, verdict string) {
	value, found := figures.Value(caseName, t.path, t.metric)
	if !found {
		return "-", "not measured"
	}
	measured, verdict = fmt.Sprintf("%.2f", value), "MISSED"
	if t.isMetBy(value) {
		verdict = "met"
	}
	lower, hasSpread := figures.Value(caseName, t.path, t.metric+lowerQuartile)
	upper, _ := figures.Value(caseName, t.path, t.metric+upperQuartile)
	if hasSpread {
		measured += fmt.Sprintf(" (%.2f to %.2f)", lower, upper)
		if t.isMetBy(lower) != t.isMetBy(upper) {
			verdict += ", within the spread"
		}
	}
	return measured, verdict
}

func writeVerdicts(out io.Writer, figures *report.Report, cases []benchCase) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "case\tpath\tmetric\tmedian (quartiles)\ttarget\tverdict")
	for _, c := range cases {
		for _, t := range c.targets {
			measured, verdict := t.judge(figures, c.name)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%v\t%s\n", c.name, t.path, t.metric, measured, t, verdict)
		}
	}
	return table.Flush()
}

// checkTargets fails if a median misses its target. One that was not measured is no miss.
func checkTargets(figures *report.Report, cases []benchCase) error {
	missed, measured := 0, 0
	for _, c := range cases {
		for _, t := range c.targets {
			if value, found := figures.Value(c.name, t.path, t.metric); found {
				measured++
				if !t.isMetBy(value) {
					missed++
				}
			}
		}
	}
	if missed > 0 {
		return fmt.Errorf("missed %d of %d measured targets", missed, measured)
	}
	return nil
}
