// Command bench measures what the sidecar costs, beside general-purpose proxies that carry the
// same traffic. docs/benchmarks.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"tikv-sidecar/tests/report"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == backendCommand {
		exitOn(serveBackend(os.Args[2:]), 1)
		return
	}
	options, err := parseOptions(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	exitOn(err, 2)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err = run(ctx, options)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	exitOn(err, 1)
}

func run(ctx context.Context, options options) error {
	collectGarbageRarely()
	var figures report.Report
	for _, workload := range options.workloads {
		samples, err := runCase(ctx, workload, options)
		if err != nil {
			return fmt.Errorf("%s: %w", workload.name, err)
		}
		addMedians(&figures, workload.name, options.paths, samples)
	}
	if err := figures.WriteTable(os.Stdout); err != nil {
		return err
	}
	writeComparison(os.Stdout, &figures, options)
	if options.jsonFile == "" {
		return nil
	}
	return figures.WriteJSONFile(options.jsonFile)
}

func exitOn(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(status)
	}
}
