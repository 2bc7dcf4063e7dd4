package main

import "context"

type benchCase struct {
	name, summary string
	measure       func(context.Context, options, recorder) error
	targets       []target
	sidecarOnly   bool
}

func (c benchCase) String() string { return c.name }

var oneRegion = layout{Stores: 1, Regions: 1}

var (
	smallGets   = unaryGets(100)
	twoKiBEach  = batches(2<<10, rawPut, rawGet)
	feedCallers = 4
)

var cases = []benchCase{
	besidePeers("unary-1", "1 caller, KvGet of 100 B",
		workload{layout: oneRegion, callers: 1, newCaller: smallGets}),
	besidePeers("unary-64", "64 callers, KvGet of 100 B",
		workload{layout: oneRegion, callers: 64, newCaller: smallGets}),
	besidePeers("stream-1", "1 caller, BatchCommands with a Get of 100 B",
		workload{layout: oneRegion, callers: 1, newCaller: batches(100, get)}),
	besidePeers("stream-16", "16 callers, BatchCommands with a RawPut and a RawGet of 2 KiB",
		workload{layout: oneRegion, callers: 16, newCaller: twoKiBEach}),
	besidePeers("stream-large", "4 callers, BatchCommands with a RawPut and a RawGet of 256 KiB",
		workload{layout: oneRegion, callers: 4, newCaller: batches(256<<10, rawPut, rawGet)}),
	besidePeers("tls-unary-64", "unary-64 with mutual TLS on both hops",
		workload{layout: oneRegion, tls: true, callers: 64, newCaller: smallGets}),
	besidePeers("tls-stream-16", "stream-16 with mutual TLS on both hops",
		workload{layout: oneRegion, tls: true, callers: 16, newCaller: twoKiBEach}),
	besidePeers("tso", "1 caller, a timestamp from PD's Tso stream",
		workload{layout: oneRegion, callers: 1, newCaller: timestamps}),
	besidePeers("cdc-feed", "4 EventFeed streams, a message of 16 rows every millisecond on each",
		workload{layout: layout{Stores: 1, Regions: feedCallers * regionsPerFeed}, paced: true, callers: feedCallers, newCaller: feedReader}),
	besidePeers("client-go", "32 callers of the real client, a mix of reading and writing transactions",
		workload{layout: layout{Stores: 1, Regions: 16}, prepare: connectClient, callers: 32, newCaller: transactions}),
	{
		name: "memory", summary: "the sidecar's memory with 5 stores, idle and under unary-64",
		measure: measureMemory, sidecarOnly: true,
		targets: []target{atMost(sidecarPath, "idle_rss_mb", 30), atMost(sidecarPath, "loaded_rss_mb", 40)},
	},
	{
		name: "idle", summary: "the sidecar's CPU with 100 stores and no client",
		measure: measureIdle, sidecarOnly: true,
		targets: []target{below(sidecarPath, "idle_cpu_pct", 1)},
	},
	scalePair("scale-stores", "100 and 1,000 stores", 100, settleTime, withStores),
	scalePair("scale-regions", "100,000 and 1,000,000 regions", 100_000, 0, withRegions),
	scalePair("scale-streams", "1,000 and 10,000 open streams", 1000, 0, withStreams),
}
