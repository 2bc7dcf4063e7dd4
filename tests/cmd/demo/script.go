package main

import (
	"context"
	"fmt"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

const lengthInSeconds = 50

var clusterConfig = cluster.Config{Regions: 1000, HeartbeatDelay: 100 * time.Millisecond}

type event struct {
	story string
	cause func(*cluster.Cluster) error
}

// script holds what happens after each second. The restart leaves the direct client time to wake
// from its longest sleep, 10 s, so that both clients meet the second fault in good health.
var script = map[int]event{
	5: {"store 1 goes half-dead: it answers gRPC, but says ServerIsBusy to every read", func(c *cluster.Cluster) error {
		c.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
		return nil
	}},
	6: {"store 1's leaders move to other stores", func(c *cluster.Cluster) error {
		c.Store(1).MoveLeaders()
		return nil
	}},
	25: {"an operator restarts store 1", func(c *cluster.Cluster) error { return c.Store(1).Restart() }},
	40: {"store 3 is killed; its regions take 1 s to elect new leaders", func(c *cluster.Cluster) error {
		c.Store(3).Stop()
		return nil
	}},
}

func play(ctx context.Context, c *cluster.Cluster, sidecar *harness.Sidecar) error {
	direct, err := startLoad(ctx, c.PDAddrs())
	if err != nil {
		return err
	}
	defer direct.stop()
	proxied, err := startLoad(ctx, []string{sidecar.Addr})
	if err != nil {
		return err
	}
	defer proxied.stop()

	narrator := narrator{sidecar: sidecar}
	var directTotal, proxiedTotal tally
	direct.takeTally() // It has run alone while the other client warmed up.
	printHeading()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for second := 1; second <= lengthInSeconds; second++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		directTally, proxiedTally := direct.takeTally(), proxied.takeTally()
		directTotal.add(directTally)
		proxiedTotal.add(proxiedTally)
		decisions, err := narrator.newDecisions()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, sidecar.Log())
		}
		printSecond(second, directTally, proxiedTally, decisions)
		if next, due := script[second]; due {
			fmt.Println(">>>", next.story)
			if err := next.cause(c); err != nil {
				return err
			}
		}
	}
	printTotals(directTotal, proxiedTotal)
	return nil
}
