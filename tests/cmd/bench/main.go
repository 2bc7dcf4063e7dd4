// Command bench measures what the sidecar costs, beside general-purpose proxies that carry the
// same traffic. docs/benchmarks.md describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
)

const program cli.Program = "bench"

func main() {
	if len(os.Args) == 3 && os.Args[1] == backendCommand {
		program.ExitOn(serveBackend(os.Args[2]))
		return
	}
	options, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	program.ExitOnMisuse(err, nil)

	ctx, stop := harness.UntilInterrupted()
	defer stop()
	err = run(ctx, options)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	program.ExitOn(err)
}

func run(ctx context.Context, options options) error {
	figures, err := gather(ctx, options)
	// What was measured before a failure is still worth having.
	if len(figures.Figures) > 0 {
		err = errors.Join(err, writeTables(os.Stdout, figures), writeVerdicts(os.Stdout, figures, options.cases))
		if options.jsonFile != "" {
			err = errors.Join(err, figures.WriteJSONFile(options.jsonFile))
		}
	}
	if err != nil || options.chartFile == "" {
		return err
	}
	chart, err := drawChart(figures, options.cases)
	if err != nil {
		return err
	}
	return os.WriteFile(options.chartFile, chart, 0o644)
}

func gather(ctx context.Context, options options) (*report.Report, error) {
	figures := &report.Report{}
	if options.fromFile != "" {
		saved, err := report.ReadJSONFile(options.fromFile)
		return cmp.Or(saved, figures), err
	}
	collectGarbageRarely()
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
