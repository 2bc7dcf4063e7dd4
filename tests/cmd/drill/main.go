// Command drill measures how fast a real client recovers from a fault, directly and through the
// sidecar. docs/drills.md defines the figures.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
)

func main() {
	jsonPath := flag.String("json", "", "")
	onlyPath := flag.String("path", "", "")
	flag.Usage = printUsage
	selected, err := selectCases(parseInterspersed(os.Args[1:]))
	if err == nil && !slices.Contains([]string{"", directPath, killedPath, sidecarPath}, *onlyPath) {
		err = fmt.Errorf("no path %q", *onlyPath)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "drill:", err)
		printUsage()
		os.Exit(2)
	}
	if err := run(selected, *onlyPath, *jsonPath); err != nil {
		fmt.Fprintln(os.Stderr, "drill:", err)
		os.Exit(1)
	}
}

func printUsage() {
	fmt.Fprintln(os.Stderr, `usage: drill [--json FILE] [--path PATH] [--seed NUMBER] [case...]

  --json  also write one JSON line per figure to this file
  --path  measure only direct, direct-killed or sidecar
  --seed  for the case history, in place of a random one

The cases, of which all run by default:`)
	for _, c := range cases {
		fmt.Fprintf(os.Stderr, "  %-19s%s\n", c.name, c.summary)
	}
}

// parseInterspersed parses flags on either side of the case names, and returns the names.
func parseInterspersed(args []string) (names []string) {
	for {
		flag.CommandLine.Parse(args)
		if flag.NArg() == 0 {
			return names
		}
		names, args = append(names, flag.Arg(0)), flag.Args()[1:]
	}
}

func selectCases(names []string) ([]drillCase, error) {
	if len(names) == 0 {
		return cases, nil
	}
	cases := append(slices.Clone(cases), soakCase) // It is too long to run unasked.
	var selected []drillCase
	for _, name := range names {
		index := slices.IndexFunc(cases, func(c drillCase) bool { return c.name == name })
		if index < 0 {
			return nil, fmt.Errorf("no case %q", name)
		}
		selected = append(selected, cases[index])
	}
	return selected, nil
}

func run(selected []drillCase, onlyPath, jsonPath string) error {
	// A missing binary must show now, and not after a minute on the direct path.
	if _, err := harness.Binary(); err != nil && (onlyPath == "" || onlyPath == sidecarPath) {
		return err
	}
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	fmt.Printf("The cluster is simulated. \">\" marks a run that was given up after %v.\n", giveUpAfter)
	var all report.Report
	for _, c := range selected {
		figures, err := runCase(ctx, c, onlyPath)
		if err != nil {
			return err
		}
		fmt.Println()
		if err := figures.WriteTable(os.Stdout); err != nil {
			return err
		}
		for _, t := range c.targets {
			fmt.Printf("  %v: %s\n", t, t.judge(figures, c.name))
		}
		all.Figures = append(all.Figures, figures.Figures...)
	}
	if jsonPath == "" {
		return nil
	}
	return all.WriteJSONFile(jsonPath)
}

func runCase(ctx context.Context, c drillCase, onlyPath string) (*report.Report, error) {
	var figures report.Report
	for range max(1, c.rounds) {
		for _, path := range slices.Concat([]string{directPath}, c.extraPaths, []string{sidecarPath}) {
			if (onlyPath != "" && path != onlyPath) || (c.sidecarOnly && path != sidecarPath) {
				continue
			}
			fmt.Fprintf(os.Stderr, "%s: measuring the path %s\n", c.name, path)
			if err := c.measure(ctx, path, recorder{&figures, c.name, path}); err != nil {
				return nil, fmt.Errorf("%s on the path %s: %w", c.name, path, err)
			}
		}
	}
	return summarise(figures), nil
}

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
		if slices.Contains([]string{"failed_ops", "events_lost", "violations"}, first.Metric) {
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
