package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cluster/console"
	"tikv-sidecar/tests/harness"
)

var (
	clusterConfig     = cluster.Config{Regions: 1000, HeartbeatDelay: 100 * time.Millisecond}
	simulatedWorkload = workload{regions: clusterConfig.Regions, pause: 20 * time.Millisecond}
)

// The restart leaves the direct client time to wake from its longest sleep, 10 s, so that both
// clients meet the second fault in good health.
func simulatedScript(c *cluster.Cluster) script {
	return script{simulatedWorkload, 50, map[int]event{
		5: {"store 1 goes half-dead: it answers gRPC, but says ServerIsBusy to every read", func() error {
			c.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
			return nil
		}},
		6: {"store 1's leaders move to other stores", func() error {
			c.Store(1).MoveLeaders()
			return nil
		}},
		25: {"an operator restarts store 1", c.Store(1).Restart},
		40: {"store 3 is killed; its regions elect new leaders in 1 s, where TiKV's take 10 to 20", func() error {
			c.Store(3).Stop()
			return nil
		}},
	}}
}

func runKV(ctx context.Context, keep bool) error {
	return withSidecar(clusterConfig, func(c *cluster.Cluster, sidecar *harness.Sidecar) error {
		return showKV(ctx, c, sidecar, keep)
	})
}

func showKV(ctx context.Context, c *cluster.Cluster, sidecar *harness.Sidecar, keep bool) error {
	fmt.Printf("The cluster is SIMULATED: %d PD members, %d stores and %d regions on loopback sockets.\n",
		len(c.PDMembers()), len(c.Stores()), clusterConfig.Regions)
	simulatedWorkload.describe()
	fmt.Printf("The sidecar's status page is at http://%s/\n\n", sidecar.AdminAddr)
	if err := play(ctx, simulatedScript(c), c.PDAddrs(), sidecar); err != nil || !keep {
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
