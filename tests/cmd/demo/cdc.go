package main

import (
	"context"
	"fmt"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

// side is one of the two paths that a TiCDC demo compares.
type side struct {
	name    string
	pdAddrs []string
}

// runCDC shows both cures for TiCDC, each on a cluster of its own.
func runCDC(ctx context.Context) error {
	fmt.Println("The cluster is SIMULATED, and the TiCDC processes are MODELS on the real client-go region cache")
	fmt.Println("and the real etcd client. The sidecar and etcd are real.")
	if err := compareSides(ctx, feedClusterConfig, playFeeds); err != nil {
		return err
	}
	return compareSides(ctx, cluster.Config{}, playCaptures)
}

func compareSides(ctx context.Context, config cluster.Config, play func(context.Context, *cluster.Cluster, [2]side) error) error {
	return withSidecar(config, func(c *cluster.Cluster, sidecar *harness.Sidecar) error {
		return play(ctx, c, [2]side{{"direct", c.PDAddrs()}, {"through sidecar", []string{sidecar.Addr}}})
	})
}
