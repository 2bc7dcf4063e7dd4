package main

import (
	"context"
	"fmt"
	"os"

	"tikv-sidecar/tests/harness/ports"
)

// runCase measures one workload on every path, and returns the samples by the path's name. Each
// case gets new processes, so that their memory is that of this workload alone.
func runCase(ctx context.Context, workload workload, options options) (map[string][]sample, error) {
	block, err := ports.Reserve()
	if err != nil {
		return nil, err
	}
	defer block.Release()
	directory, err := os.MkdirTemp("", "tikv-sidecar-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)

	site := site{PDAddress: block.Addr(0), StoreAddress: block.Addr(1), Directory: directory, Workers: options.workers}
	backend, err := startBackend(site)
	if err != nil {
		return nil, err
	}
	defer backend.stop()

	proxies := make([]*server, len(options.paths))
	for i, path := range options.paths {
		site.ListenAddress = block.Addr(2 + i)
		if proxies[i], err = path.start(site); err != nil {
			return nil, fmt.Errorf("%s: %w", path.name, err)
		}
		defer proxies[i].stop()
	}
	return interleave(ctx, workload, proxies, options)
}

// interleave gives every path a turn in each round, and starts each round with the next path, so
// that a change in the machine's speed falls on all of them alike.
func interleave(ctx context.Context, workload workload, proxies []*server, options options) (map[string][]sample, error) {
	samples := map[string][]sample{}
	for round := range options.rounds {
		fmt.Fprintf(os.Stderr, "%s: round %d of %d\n", workload.name, round+1, options.rounds)
		for turn := range proxies {
			i := (round + turn) % len(proxies)
			name := options.paths[i].name
			sample, err := measure(ctx, workload, proxies[i], options)
			if err != nil {
				return nil, fmt.Errorf("%s: %w\n%s", name, err, proxies[i].log())
			}
			samples[name] = append(samples[name], sample)
		}
	}
	return samples, nil
}
