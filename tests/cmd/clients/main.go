// Command clients drills third-party clients, directly and through the sidecar. ./dev installs their
// drivers and runs it. docs/contributors/benchmarks.md defines the cases.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/clients"
	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed/network"
)

const program cli.Program = "clients"

// drill goes on after a failure, so that one client's trouble hides nothing about the others.
type drill struct {
	selection
	binaries, drivers, jsonPath string

	figures  report.Report
	failures []error
}

func main() {
	network.Isolate()
	var d drill
	flag.StringVar(&d.binaries, "real", "", "")
	flag.StringVar(&d.drivers, "drivers", "", "")
	flag.StringVar(&d.jsonPath, "json", "", "")
	flag.Usage = printUsage
	names, err := cli.Parse(flag.CommandLine, os.Args[1:])
	program.ExitOnMisuse(err, printUsage)
	d.selection, err = offered(d.binaries != "").narrow(names)
	program.ExitOnMisuse(err, printUsage)
	program.ExitOn(d.run())
}

func (d *drill) run() error {
	if slices.Contains(d.paths, clients.Sidecar) {
		if _, err := harness.Binary(); err != nil {
			return err
		}
	}
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	if d.binaries == "" {
		d.runSimulated(ctx)
	} else {
		d.runReal(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if len(d.figures.Figures) == 0 {
		d.failures = append(d.failures, errors.New("no client was measured"))
	}
	if d.jsonPath != "" {
		d.failures = append(d.failures, d.figures.WriteJSONFile(d.jsonPath))
	}
	return errors.Join(d.failures...)
}

func (d *drill) show(caseName, summary string, figures report.Report) {
	fmt.Printf("\n%s: %s\n\n", caseName, summary)
	if len(figures.Figures) > 0 {
		d.failures = append(d.failures, figures.WriteTable(os.Stdout))
		fmt.Println()
	}
	d.figures.Figures = append(d.figures.Figures, figures.Figures...)
}
