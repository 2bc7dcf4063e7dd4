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
	"strings"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cluster/console"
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

func runKV(ctx context.Context, keep bool) error {
	return withSidecar(clusterConfig, func(c *cluster.Cluster, sidecar *harness.Sidecar) error {
		return showKV(ctx, c, sidecar, keep)
	})
}

func showKV(ctx context.Context, c *cluster.Cluster, sidecar *harness.Sidecar, keep bool) error {
	fmt.Printf("The cluster is SIMULATED: %d PD members, %d stores and %d regions on loopback sockets.\n",
		len(c.PDMembers()), len(c.Stores()), clusterConfig.Regions)
	fmt.Printf("The sidecar and both clients (unmodified client-go) are real. Each client has %d callers,\n", callers)
	fmt.Printf("which read or write a random region and then pause for %v.\n", pause)
	fmt.Printf("The sidecar's status page is at http://%s/\n\n", sidecar.AdminAddr)
	if err := play(ctx, c, sidecar); err != nil || !keep {
		return err
	}

	for _, store := range c.Stores() {
		if err := store.Heal(); err != nil {
			return err
		}
	}
	fmt.Printf("\nAll stores are healed, and everything keeps running for your own client:\n\n")
	fmt.Printf("  PD through the sidecar  %s\n", sidecar.Addr)
	fmt.Printf("  PD directly             %s\n", strings.Join(c.PDAddrs(), ","))
	fmt.Printf("  the status page         http://%s/\n\n", sidecar.AdminAddr)
	fmt.Println("Type help for the faults that you can switch, and quit or Ctrl-C to stop.")
	console.Console{Cluster: c, Out: os.Stdout}.Serve(ctx, os.Stdin)
	return nil
}
