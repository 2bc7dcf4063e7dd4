// Command drill measures what real clients suffer under a fault, directly and through the sidecar.
// docs/contributors/benchmarks.md defines the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed/network"
)

const (
	program cli.Program = "drill"
	// A scenario is noisy, so where it misses a target, the median of so many runs decides.
	roundsAfterMiss = 3
)

func main() {
	network.Isolate()
	flag.Usage = printUsage
	o, err := parseOptions(flag.CommandLine, os.Args[1:])
	program.ExitOnMisuse(err, printUsage)
	// A missing binary must show now, and not after a minute on the direct path.
	_, err = harness.Binary()
	program.ExitOn(err)
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	program.ExitOn(run(ctx, o, os.Stdout))
}

// run goes on after a case that misses a target or breaks, and names them all at the end.
func run(ctx context.Context, o options, out io.Writer) error {
	if o.binaries == "" {
		fmt.Fprintf(out, "The cluster is simulated. \">\" marks a sweep that was given up after %v.\n", giveUpAfter)
	}
	var all report.Report
	var troubles []string
	for _, c := range o.cases {
		figures, err := runCase(ctx, c, o)
		switch {
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case errors.Is(err, harness.ErrUnavailable):
			fmt.Fprintf(out, "\n%s: skipped: %v\n", c.name, err)
			continue
		case err != nil:
			fmt.Fprintf(out, "\n%s: BROKE: %v\n", c.name, err)
			troubles = append(troubles, c.name+" broke")
			continue
		}
		if err := printCase(out, c, figures); err != nil {
			return err
		}
		if c.misses(figures) {
			troubles = append(troubles, c.name+" missed a target")
		}
		if all.Figures = append(all.Figures, figures.Figures...); o.jsonPath != "" {
			if err := all.WriteJSONFile(o.jsonPath); err != nil {
				return err
			}
		}
	}
	if troubles != nil {
		return errors.New(strings.Join(troubles, "; "))
	}
	return nil
}

func runCase(ctx context.Context, c drillCase, o options) (*report.Report, error) {
	if o.binaries != "" && c.scenario == nil && !c.real {
		return nil, fmt.Errorf("%w: only the simulator can run it", harness.ErrUnavailable)
	}
	var figures report.Report
	for round, rounds := 1, max(1, c.rounds); round <= rounds; round++ {
		if err := runRound(ctx, c, o, &figures); err != nil {
			return nil, err
		}
		if c.scenario != nil && !o.once && c.misses(&figures) {
			rounds = roundsAfterMiss
		}
	}
	return summarise(figures), nil
}

func runRound(ctx context.Context, c drillCase, o options, figures *report.Report) error {
	if c.scenario != nil && o.path != killedPath {
		return c.scenario.measure(ctx, c.name, o, figures)
	}
	for _, path := range slices.Concat([]string{directPath}, c.extraPaths, []string{sidecarPath}) {
		if (o.path != "" && path != o.path) || (c.sidecarOnly && path != sidecarPath) {
			continue
		}
		fmt.Fprintf(os.Stderr, "%s: measuring the path %s\n", c.name, path)
		if err := c.measure(ctx, path, recorder{figures, c.name, path}); err != nil {
			return fmt.Errorf("on the path %s: %w", path, err)
		}
	}
	return nil
}
