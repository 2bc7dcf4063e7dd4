// Command bench measures what the sidecar costs, beside general-purpose proxies that carry the
// same traffic. docs/contributors/benchmarks.md describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed/network"
)

const program cli.Program = "bench"

func main() {
	if len(os.Args) == 3 && os.Args[1] == backendCommand {
		program.ExitOn(serveBackend(os.Args[2]))
		return
	}
	if len(os.Args) == 3 && os.Args[1] == bareRelayCommand {
		program.ExitOn(serveBareRelay(os.Args[2]))
		return
	}
	options, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	program.ExitOnMisuse(err, nil)
	if options.binaries != "" {
		network.Isolate()
	}

	ctx, stop := harness.UntilInterrupted()
	defer stop()
	err = run(ctx, options, os.Stdout)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	program.ExitOn(err)
}

// run reports a missed target last, once every figure is printed and written.
func run(ctx context.Context, options options, out io.Writer) error {
	figures, err := gather(ctx, options)
	// What was measured before a failure is still worth having.
	if len(figures.Figures) > 0 {
		err = errors.Join(err, writeTables(out, figures), writeVerdicts(out, figures, options.cases))
		if options.jsonFile != "" {
			err = errors.Join(err, figures.WriteJSONFile(options.jsonFile))
		}
	}
	if err == nil && options.chartFile != "" {
		err = writeChart(options.chartFile, figures, options.cases)
	}
	return errors.Join(err, checkTargets(figures, options.cases))
}

func writeChart(file string, figures *report.Report, cases []benchCase) error {
	chart, err := drawChart(figures, cases)
	if err != nil {
		return err
	}
	return os.WriteFile(file, chart, 0o644)
}

func gather(ctx context.Context, options options) (figures *report.Report, err error) {
	figures = &report.Report{}
	if options.fromFile != "" {
		saved, err := report.ReadJSONFile(options.fromFile)
		return cmp.Or(saved, figures), err
	}
	collectGarbageRarely()
	if options.binaries != "" {
		if options.cluster, err = startRealServers(ctx, options.binaries, figures); err != nil {
			return figures, err
		}
		defer func() { err = errors.Join(err, options.cluster.Close()) }()
	}
	for _, c := range options.cases {
		if c.sidecarOnly && !slices.Contains(namesOf(options.paths), sidecarPath) {
			continue
		}
		if err := c.measure(ctx, options, recorder{figures, c.name}); err != nil {
			return figures, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return figures, nil
}
