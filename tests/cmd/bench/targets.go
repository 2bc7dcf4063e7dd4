package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"tikv-sidecar/tests/report"
)

// A target is a ceiling for one figure of a case.
type target struct {
	path, metric string
	limit        float64
	isStrict     bool
	// allowsSpread has the lower quartile decide, for a figure that is too noisy for its median to.
	allowsSpread bool
}

func atMost(path, metric string, limit float64) target {
	return target{path: path, metric: metric, limit: limit}
}

func below(path, metric string, limit float64) target {
	return target{path: path, metric: metric, limit: limit, isStrict: true}
}

func withinSpreadOf(path, metric string, limit float64) target {
	return target{path: path, metric: metric, limit: limit, allowsSpread: true}
}

func (t target) String() string {
	if t.isStrict {
		return fmt.Sprint("below ", t.limit)
	}
	if t.allowsSpread {
		return fmt.Sprint("at most ", t.limit, " plus the spread")
	}
	return fmt.Sprint("at most ", t.limit)
}

func (t target) isMetBy(value float64) bool {
	return value < t.limit || (value == t.limit && !t.isStrict)
}

// deciding returns the figure that is held against the limit.
func (t target) deciding(figures *report.Report, caseName string) (value float64, found bool) {
	if t.allowsSpread {
		return figures.Value(caseName, t.path, t.metric+lowerQuartile)
	}
	return figures.Value(caseName, t.path, t.metric)
}

// judge shows the median, and says so when the quartiles lie on both sides of the limit.
func (t target) judge(figures *report.Report, caseName string) (measured, verdict string) {
	value, found := figures.Value(caseName, t.path, t.metric)
	if !found {
		return "-", "not measured"
	}
	measured, verdict = fmt.Sprintf("%.2f", value), "MISSED"
	if deciding, _ := t.deciding(figures, caseName); t.isMetBy(deciding) {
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
	if !slices.ContainsFunc(cases, func(c benchCase) bool { return len(c.targets) > 0 }) {
		return nil
	}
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

// checkTargets fails if a figure misses its target. One that was not measured is no miss.
func checkTargets(figures *report.Report, cases []benchCase) error {
	missed, measured := 0, 0
	for _, c := range cases {
		for _, t := range c.targets {
			if value, found := t.deciding(figures, c.name); found {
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
