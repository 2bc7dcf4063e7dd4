// Command drill measures how fast a real client recovers from a fault, directly and through the
// sidecar. docs/simulator.md defines the figures.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
)

func main() {
	jsonPath := flag.String("json", "", "also write one JSON line per figure to this `file`")
	flag.Usage = printUsage
	selected, err := selectCases(parseInterspersed(os.Args[1:]))
	if err != nil {
		fmt.Fprintln(os.Stderr, "drill:", err)
		printUsage()
		os.Exit(2)
	}
	if err := run(selected, *jsonPath); err != nil {
		fmt.Fprintln(os.Stderr, "drill:", err)
		os.Exit(1)
	}
}

func printUsage() {
	fmt.Fprintln(os.Stderr, "usage: drill [--json FILE] [case...]\n\nThe cases, of which all run by default:")
	for _, c := range cases {
		fmt.Fprintf(os.Stderr, "  %-12s%s\n", c.name, c.summary)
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

func run(selected []drillCase, jsonPath string) error {
	// A missing binary must show now, and not after a minute on the direct path.
	if _, err := harness.Binary(); err != nil {
		return err
	}
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	var figures report.Report
	for _, c := range selected {
		for _, path := range []string{directPath, sidecarPath} {
			fmt.Fprintf(os.Stderr, "%s: measuring the path %s\n", c.name, path)
			if err := c.measure(ctx, path, recorder{&figures, c.name, path}); err != nil {
				return fmt.Errorf("%s on the path %s: %w", c.name, path, err)
			}
		}
	}

	fmt.Printf("\nThe cluster is simulated. \">\" marks a run that was given up after %v.\n\n", giveUpAfter)
	if err := figures.WriteTable(os.Stdout); err != nil {
		return err
	}
	fmt.Println()
	for _, c := range selected {
		for _, t := range c.targets {
			fmt.Printf("%s: %s\n", c.name, t.judge(&figures, c.name))
		}
	}
	if jsonPath == "" {
		return nil
	}
	return figures.WriteJSONFile(jsonPath)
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
