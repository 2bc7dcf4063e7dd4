// Command clients drills third-party clients, directly and through the sidecar. ./dev installs their
// drivers and runs it. docs/clients.md defines the cases.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tikv-sidecar/tests/clients"
	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
)

const program cli.Program = "clients"

func main() {
	jsonPath := flag.String("json", "", "")
	drivers := flag.String("drivers", "", "")
	flag.Usage = printUsage
	names, err := cli.Parse(flag.CommandLine, os.Args[1:])
	program.ExitOnMisuse(err, printUsage)
	chosen, err := choose(names)
	program.ExitOnMisuse(err, printUsage)
	program.ExitOn(run(chosen, *drivers, *jsonPath))
}

// run goes on after a failure, so that one client's trouble hides nothing about the others.
func run(chosen selection, drivers, jsonPath string) error {
	if slices.Contains(chosen.paths, clients.Sidecar) {
		if _, err := harness.Binary(); err != nil {
			return err
		}
	}
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	installed, missing := findDrivers(drivers, chosen.clients)
	var all report.Report
	var failures []error
	for _, c := range chosen.cases {
		var figures report.Report
		for _, client := range installed {
			for _, path := range chosen.paths {
				run := clients.Run{Client: client, Program: filepath.Join(drivers, client), Path: path, Figures: &figures}
				failures = append(failures, measure(ctx, c, run))
				if ctx.Err() != nil {
					return ctx.Err()
				}
			}
		}
		fmt.Printf("\n%s: %s\n\n", c.Name, c.Summary)
		failures = append(failures, figures.WriteTable(os.Stdout))
		fmt.Println()
		all.Figures = append(all.Figures, figures.Figures...)
	}
	fmt.Println(`The clients are real and the cluster is simulated. ">" marks a run that was given up.`)
	for _, client := range missing {
		fmt.Printf("%s: skipped, because it could not be installed\n", client)
	}
	if len(installed) == 0 {
		failures = append(failures, errors.New("no client is installed"))
	}
	if jsonPath != "" {
		failures = append(failures, all.WriteJSONFile(jsonPath))
	}
	return errors.Join(failures...)
}

func findDrivers(directory string, names []string) (installed, missing []string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(directory, name)); err == nil {
			installed = append(installed, name)
		} else {
			missing = append(missing, name)
		}
	}
	return installed, missing
}

func measure(ctx context.Context, c clients.Case, run clients.Run) error {
	fmt.Fprintf(os.Stderr, "%s/%s: measuring the path %s\n", run.Client, c.Name, run.Path)
	if err := c.Measure(ctx, run); err != nil {
		return fmt.Errorf("%s/%s on the path %s: %w", run.Client, c.Name, run.Path, err)
	}
	return nil
}
