package main

import (
	"context"
	"fmt"
	"time"

	"tikv-sidecar/tests/cdc"
	"tikv-sidecar/tests/cluster"
)

// The direct client needs 0.7 s for each of store 1's regions, so there are few enough to wait for.
var feedClusterConfig = cluster.Config{Regions: 100, HeartbeatDelay: 100 * time.Millisecond}

const feedDemoLimit = 2 * time.Minute

func playFeeds(ctx context.Context, c *cluster.Cluster, sides [2]side) error {
	ctx, cancel := context.WithTimeout(ctx, feedDemoLimit)
	defer cancel()
	fmt.Printf("\n1. Two TiCDC 5.2 clients follow a table of %d regions that is being written to.\n\n", feedClusterConfig.Regions)
	startTS := c.Now()
	writer := cdc.StartWriter(c, feedClusterConfig.Regions)
	defer writer.Stop()
	var clients [2]*cdc.Client
	for i, side := range sides {
		client, err := cdc.Start(ctx, cdc.Legacy, side.pdAddrs, startTS)
		if err != nil {
			return err
		}
		defer client.Close()
		clients[i] = client
	}

	fmt.Printf(">>> store 1 is killed; its %d regions take 1 s to elect new leaders\n", len(c.Store(1).LedRegions()))
	c.Store(1).Stop()
	seconds, err := showStalledRegions(ctx, sides, clients, c.Now())
	if err != nil {
		return err
	}
	fmt.Println()
	for i, client := range clients {
		audit, err := client.Audit(ctx, writer)
		if err != nil {
			return err
		}
		fmt.Printf("%-16s moving again within %2d s, %2d failed stream opens, %d of %d changes lost, %d violations\n",
			sides[i].name+":", seconds[i], client.Counts().FailedOpens, audit.Lost, audit.Committed, len(audit.Violations))
	}
	return nil
}

// showStalledRegions prints a row each second, and returns after how many each table had resolved
// past the fault.
func showStalledRegions(ctx context.Context, sides [2]side, clients [2]*cdc.Client, faultTS uint64) (seconds [2]int, err error) {
	const format = "%4v  %15v  %15v\n"
	fmt.Println("      regions that hold back the table's resolved ts")
	fmt.Printf(format, "s", sides[0].name, sides[1].name)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for second := 1; seconds[0] == 0 || seconds[1] == 0; second++ {
		select {
		case <-ctx.Done():
			return seconds, ctx.Err()
		case <-ticker.C:
		}
		var behind [2]int
		for i, client := range clients {
			if behind[i] = client.CountBehind(faultTS); behind[i] == 0 && seconds[i] == 0 {
				seconds[i] = second
			}
		}
		fmt.Printf(format, second, behind[0], behind[1])
	}
	return seconds, nil
}
