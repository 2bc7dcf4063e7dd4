// Package report prints the figures of drills and benchmarks, as a table and as JSON lines.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Figure is one measured value.
type Figure struct {
	Case   string  `json:"case"`
	Path   string  `json:"path"`
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
	// LowerBound marks a measurement that was given up, so that the true value is larger.
	LowerBound bool `json:"-"`
}

// Report collects figures. The zero value is ready to use.
type Report struct {
	Figures []Figure
}

// Add records a figure.
func (r *Report) Add(caseName, path, metric string, value float64) {
	r.Figures = append(r.Figures, Figure{Case: caseName, Path: path, Metric: metric, Value: value})
}

// AddLowerBound records a figure whose measurement was given up. The table shows it as ">value".
func (r *Report) AddLowerBound(caseName, path, metric string, value float64) {
	r.Figures = append(r.Figures, Figure{caseName, path, metric, value, true})
}

// Value returns a recorded figure, and whether there is one.
func (r *Report) Value(caseName, path, metric string) (float64, bool) {
	figure, found := r.find(row{caseName, path}, metric)
	return figure.Value, found
}

type row struct{ caseName, path string }

func (r *Report) find(in row, metric string) (Figure, bool) {
	for _, figure := range r.Figures {
		if (row{figure.Case, figure.Path}) == in && figure.Metric == metric {
			return figure, true
		}
	}
	return Figure{}, false
}

// WriteTable prints a row for each case and path and a column for each metric, in the order in
// which they were first added.
func (r *Report) WriteTable(out io.Writer) error {
	var rows []row
	var metrics []string
	for _, figure := range r.Figures {
		if next := (row{figure.Case, figure.Path}); !slices.Contains(rows, next) {
			rows = append(rows, next)
		}
		if !slices.Contains(metrics, figure.Metric) {
			metrics = append(metrics, figure.Metric)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "case\tpath\t"+strings.Join(metrics, "\t"))
	for _, current := range rows {
		cells := []string{current.caseName, current.path}
		for _, metric := range metrics {
			cell := "-"
			if figure, found := r.find(current, metric); found {
				cell = figure.format()
			}
			cells = append(cells, cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// format keeps about three significant digits, since no figure here repeats more closely.
func (f Figure) format() string {
	decimals := 2
	switch size := math.Abs(f.Value); {
	case size >= 100 || f.Value == math.Trunc(f.Value):
		decimals = 0
	case size >= 10:
		decimals = 1
	}
	text := strconv.FormatFloat(f.Value, 'f', decimals, 64)
	if f.LowerBound {
		return ">" + text
	}
	return text
}

// WriteJSONFile replaces the file with one JSON object per figure, each on a line of its own.
func (r *Report) WriteJSONFile(path string) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, figure := range r.Figures {
		if err := encoder.Encode(figure); err != nil {
			return fmt.Errorf("%s of %s on path %s: %w", figure.Metric, figure.Case, figure.Path, err)
		}
	}
	return os.WriteFile(path, lines.Bytes(), 0o644)
}

// ReadJSONFile reads what WriteJSONFile wrote.
func ReadJSONFile(path string) (*Report, error) {
	lines, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Report
	for decoder := json.NewDecoder(bytes.NewReader(lines)); decoder.More(); {
		var figure Figure
		if err := decoder.Decode(&figure); err != nil {
			return nil, fmt.Errorf("%s, figure %d: %w", path, len(r.Figures)+1, err)
		}
		r.Figures = append(r.Figures, figure)
	}
	return &r, nil
}
