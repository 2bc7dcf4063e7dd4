package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed"
)

const (
	realRegions = 2 * testbed.Stores
	// A new client first opens its connections and fills its caches, and the sidecar learns the stores' pace.
	realFirstWarmUp = 2 * time.Second
	realWarmUp      = 300 * time.Millisecond
	// realPatience bounds a client's start, which for TiDB includes making its system tables.
	realPatience = 5 * time.Minute
)

func startRealServers(ctx context.Context, binaries string, figures *report.Report) (*testbed.Cluster, error) {
	if err := recordBuild(binaries, figures); err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "starting the real servers")
	return testbed.Start(ctx, testbed.Options{Binaries: binaries, Regions: realRegions, Unlinked: true})
}

// A realClient is a client on one path to the real servers. It lasts through all rounds.
type realClient struct {
	load load
	pid  int // Zero if the callers in this process are all of it.
}

// A realSeat is what a client is started with.
type realSeat struct {
	*entrance
	stage    *stage
	options  options
	addsData bool // The first client writes what all of them read.
}

func (s realSeat) onClose(action func()) { s.stage.cleanUps = append(s.stage.cleanUps, action) }

type realStarter func(context.Context, realSeat) (realClient, error)

// onRealServers is a case with a client of its own on each path, of which one is busy at a time.
func onRealServers(name, summary string, start realStarter) benchCase {
	return benchCase{name: name, summary: summary, measure: func(ctx context.Context, options options, figures recorder) error {
		stage := &stage{}
		defer stage.close()
		var loads []load
		// Every path is charged for all clients, since one TiDB does background work for the others.
		var clientPIDs []int
		for _, path := range options.paths {
			fmt.Fprintf(os.Stderr, "%s: starting %s\n", name, path)
			client, err := seatClient(ctx, stage, path, options, start)
			if err != nil {
				return err
			}
			if loads = append(loads, client.load); client.pid != 0 {
				clientPIDs = append(clientPIDs, client.pid)
			}
		}
		all, err := interleave(name, options.rounds, len(loads), func(i int) (sample, error) {
			to := stage.entrances[i]
			result, err := to.meter(clientPIDs...).measure(loads[i], realWarmUp, options.duration)
			return result, to.explain(err)
		})
		if err == nil {
			resultsOf(options.paths, all).record(figures, plainLatencies)
		}
		return err
	}}
}

func seatClient(ctx context.Context, stage *stage, path path, options options, start realStarter) (realClient, error) {
	proxy, err := path.start(site{PD: relay{Backend: options.cluster.PDAddrs()[0]}, Workers: options.workers})
	if err != nil {
		return realClient{}, fmt.Errorf("%s: %w", path.name, err)
	}
	to := &entrance{server: proxy, name: path.name, backend: options.cluster.PIDs()}
	seat := realSeat{entrance: to, stage: stage, options: options, addsData: len(stage.entrances) == 0}
	stage.entrances = append(stage.entrances, to)
	seat.onClose(proxy.stop)
	client, err := start(ctx, seat)
	if err == nil {
		_, err = client.load(realFirstWarmUp)
	}
	return client, to.explain(err)
}
