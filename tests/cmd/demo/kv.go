package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cluster/console"
	"tikv-sidecar/tests/harness"
)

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
