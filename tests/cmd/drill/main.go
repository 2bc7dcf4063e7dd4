// Command drill measures how fast a real client recovers from a fault, directly and through the
// sidecar. docs/drills.md defines the figures.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
)

const program cli.Program = "drill"

func main() {
	jsonPath := flag.String("json", "", "")
	onlyPath := flag.String("path", "", "")
	flag.Usage = printUsage
	names, err := cli.Parse(flag.CommandLine, os.Args[1:])
	program.ExitOnMisuse(err, printUsage)
	selected, err := selectCases(names)
	if err == nil && !slices.Contains([]string{"", directPath, killedPath, sidecarPath}, *onlyPath) {
		err = fmt.Errorf("no path %q", *onlyPath)
	}
	program.ExitOnMisuse(err, printUsage)
	program.ExitOn(run(selected, *onlyPath, *jsonPath))
}

func printUsage() {
	fmt.Fprintln(os.Stderr, `usage: drill [--json FILE] [--path PATH] [--seed NUMBER] [--duration TIME] [case...]

  --json      also write one JSON line per figure to this file
  --path      measure only direct, direct-killed or sidecar
  --seed      for the case history, in place of a random one
  --duration  for the case soak, in place of 30m

The cases, of which all run by default:`)
	for _, c := range cases {
		fmt.Fprintf(os.Stderr, "  %-19s%s\n", c.name, c.summary)
	}
	fmt.Fprintf(os.Stderr, "\nOnly if it is named:\n  %-19s%s\n", soakCase.name, soakCase.summary)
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
