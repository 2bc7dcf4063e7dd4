package main

import (
	"context"
	"fmt"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

const roundInSeconds = 10

// runWatch makes one store after another ill until it is interrupted, so that the status page and a
// dashboard have something to show.
func runWatch(ctx context.Context) error {
	return withSidecar(clusterConfig, func(c *cluster.Cluster, sidecar *harness.Sidecar) error {
		fmt.Println("The cluster is SIMULATED. The sidecar and its client (unmodified client-go) are real.")
		fmt.Printf("A store falls ill every %d s, until Ctrl-C.\n\n", roundInSeconds)
		fmt.Printf("  status page  http://%s/\n  metrics      http://%[1]s/metrics\n\n", sidecar.AdminAddr)
		client, err := startLoad(ctx, simulatedWorkload, []string{sidecar.Addr})
		if err != nil {
			return err
		}
		defer client.stop()
		for round := 0; ; round++ {
			stores := c.Stores()
			if err := playRound(ctx, stores[round%len(stores)], round%2 == 1); err != nil {
				return err
			}
		}
	})
}

func playRound(ctx context.Context, store *cluster.Store, fatal bool) error {
	for second := range roundInSeconds {
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return err
		}
		switch {
		case second == 2 && fatal:
			fmt.Printf(">>> store %d is killed\n", store.ID)
			store.Stop()
		case second == 2:
			fmt.Printf(">>> store %d goes half-dead, and its leaders move a second later\n", store.ID)
			store.SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
		case second == 3 && !fatal:
			store.MoveLeaders()
		case second == roundInSeconds-1:
			fmt.Printf(">>> store %d is restarted\n", store.ID)
			if err := store.Restart(); err != nil {
				return err
			}
		}
	}
	return nil
}
