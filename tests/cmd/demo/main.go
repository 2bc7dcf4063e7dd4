// Command demo runs two real clients side by side on a simulated cluster, one directly and one
// through the sidecar, and breaks two stores under them. "demo cdc" does the like for TiCDC, and
// "demo watch" goes on breaking stores for whoever watches the status page or the metrics.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

func main() {
	keep := flag.Bool("keep", false, "afterwards, leave the cluster and the sidecar running until Ctrl-C")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: demo [--keep]\n       demo cdc\n       demo watch")
		flag.PrintDefaults()
	}
	flag.Parse()
	run := func(ctx context.Context) error { return runKV(ctx, *keep) }
	if flag.NArg() > 0 {
		run = map[string]func(context.Context) error{"cdc": runCDC, "watch": runWatch}[flag.Arg(0)]
	}
	if run == nil || flag.NArg() > 1 || (flag.NArg() == 1 && *keep) {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	if err := run(ctx); errors.Is(err, context.Canceled) {
		fmt.Println("\nInterrupted. Everything is stopped.")
		os.Exit(130)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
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
