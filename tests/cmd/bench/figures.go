package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"tikv-sidecar/tests/report"
)

const (
	cpuMetric        = "cpu_us_per_op"
	cpuRatioMetric   = "cpu_ratio"
	totalRatioMetric = "total_cpu_ratio"
	p99DiffMetric    = "p99_diff_us"
	// The lower and the upper quartile of a figure go by its name with these endings.
	lowerQuartile = "_q1"
	upperQuartile = "_q3"
)

// versus names the row that compares one path with another.
func versus(path, other string) string { return path + "/" + other }

// recorder adds the figures of one case.
type recorder struct {
	figures  *report.Report
	caseName string
}

func (r recorder) add(path, metric string, value float64) {
	r.figures.Add(r.caseName, path, metric, value)
}

// addSpread records the median of the rounds and their quartiles.
func (r recorder) addSpread(path, metric string, values []float64) {
	r.add(path, metric, median(values))
	r.add(path, metric+lowerQuartile, quantile(values, 0.25))
	r.add(path, metric+upperQuartile, quantile(values, 0.75))
}

// writeTables prints the figures of single paths, and then the comparisons. Cases that stand beside
// the peers share their tables, and so do the rest.
func writeTables(out io.Writer, figures *report.Report) error {
	var tables [4]report.Report
	for _, figure := range figures.Figures {
		if figure.Case == buildCase {
			fmt.Fprintf(out, "%s\n\n", describeBuild(figure))
			continue
		}
		table := 0
		if strings.Contains(figure.Path, "/") {
			table++
		}
		if slices.ContainsFunc(cases, func(c benchCase) bool { return c.name == figure.Case && c.sidecarOnly }) {
			table += 2
		}
		// The JSON alone has the quartiles of anything but a ratio, or the lines would be too long.
		if isQuartile(figure.Metric) && !strings.HasPrefix(figure.Metric, cpuRatioMetric) {
			continue
		}
		tables[table].Figures = append(tables[table].Figures, figure)
	}
	for _, table := range tables {
		if len(table.Figures) == 0 {
			continue
		}
		if err := table.WriteTable(out); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return nil
}

func isQuartile(metric string) bool {
	return strings.HasSuffix(metric, lowerQuartile) || strings.HasSuffix(metric, upperQuartile)
}
