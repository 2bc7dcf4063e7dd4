// Command demo runs two real clients side by side on a simulated or a real cluster, one directly and
// one through the sidecar, and breaks stores under them. "demo cdc" does the like for TiCDC, and
// "demo watch" goes on breaking stores for whoever watches the status page or the metrics.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/testbed/network"
)

const program cli.Program = "demo"

func main() {
	options, err := parseOptions(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return
	}
	program.ExitOnMisuse(err, func() { fmt.Fprint(os.Stderr, usage) })
	if options.binaries != "" {
		network.Isolate()
	}
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	err = run(ctx, options)
	if err != nil && ctx.Err() != nil {
		fmt.Println("\nInterrupted. Everything is stopped.")
		os.Exit(130)
	}
	program.ExitOn(err)
}

func run(ctx context.Context, options options) error {
	switch {
	case options.binaries != "":
		return runReal(ctx, options.binaries)
	case options.name == cdcDemo:
		return runCDC(ctx)
	case options.name == watchDemo:
		return runWatch(ctx)
	}
	return runKV(ctx, options.keep)
}

func withSidecar(config cluster.Config, use func(*cluster.Cluster, *harness.Sidecar) error) (err error) {
	c, err := cluster.Start(config)
	if err != nil {
		return err
	}
	defer c.Close()
	sidecar, err := harness.Start(harness.Options{PD: c.PDAddrs()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sidecar.Close()) }()
	return use(c, sidecar)
}
