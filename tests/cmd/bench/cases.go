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
	twoKiBEach  = batches(2<<10, rawPut, rawGet)
	feedCallers = 4
)

// loadedMemoryMB bounds the sidecar's resident memory under any load but those of the scale cases.
const loadedMemoryMB = 40

func toBestPeer(limit float64) target {
	return atMost(versus(sidecarPath, bestPeer), cpuRatioMetric, limit)
}

func toRelay(limit float64) target {
	return atMost(versus(sidecarPath, tcpRelayPath), cpuRatioMetric, limit)
}

var cases = []benchCase{
	besidePeers("unary-1", "1 caller, KvGet of 100 B", unaryReads(1), toBestPeer(0.95)),
	besidePeers("unary-64", "64 callers, KvGet of 100 B", unaryReads(64),
		toBestPeer(0.6), atMost(versus(sidecarPath, directPath), totalRatioMetric, 1)),
	besidePeers("stream-1", "1 caller, BatchCommands with a Get of 100 B",
		workload{layout: oneRegion, callers: 1, newCaller: batches(100, get)}, toBestPeer(0.95)),
	besidePeers("stream-16", "16 callers, BatchCommands with a RawPut and a RawGet of 2 KiB",
		workload{layout: oneRegion, callers: 16, newCaller: twoKiBEach}, toBestPeer(0.85), toRelay(1.05)),
	besidePeers("stream-large", "4 callers, BatchCommands with a RawPut and a RawGet of 256 KiB",
		workload{layout: oneRegion, callers: 4, newCaller: batches(256<<10, rawPut, rawGet)}, toBestPeer(0.6), toRelay(1.15)),
	besidePeers("tls-unary-64", "unary-64 with mutual TLS on both hops", unaryReads(64).overTLS(), toBestPeer(0.6)),
	besidePeers("tls-stream-16", "stream-16 with mutual TLS on both hops",
		workload{layout: oneRegion, callers: 16, newCaller: twoKiBEach}.overTLS(), toBestPeer(0.85), toRelay(1.05)),
	besidePeers("tso", "1 caller, a timestamp from PD's Tso stream",
		workload{layout: oneRegion, callers: 1, newCaller: timestamps}, toBestPeer(0.95)),
	besidePeers("cdc-feed", "4 EventFeed streams, a message of 16 rows every millisecond on each",
		workload{layout: layout{Stores: 1, Regions: feedCallers * regionsPerFeed}, paced: true, callers: feedCallers, newCaller: feedReader},
		toBestPeer(0.85), toRelay(1.05)),
	besidePeers("client-go", "32 callers of the real client, a mix of reading and writing transactions",
		workload{layout: layout{Stores: 1, Regions: 16}, prepare: connectClient, callers: 32, newCaller: transactions},
		toBestPeer(0.85), toRelay(1.05)),
	{name: "fixed-rate", summary: "KvGet of 100 B, arriving evenly at half the rate that saturates unary-64", measure: measureFixedRate},
	{
		name: "memory", summary: "the sidecar's memory with 5 stores, idle and under unary-64",
		measure: measureMemory, sidecarOnly: true,
		targets: []target{atMost(sidecarPath, "idle_rss_mb", 30), below(sidecarPath, "loaded_rss_mb", loadedMemoryMB)},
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

// realCases take the place of the others under --real. TiDB is last, since it adds regions and moves leaders.
var realCases = []benchCase{
	onRealServers("real-unary", "64 callers, unary RawGet of 100 B", startRawGets),
	onRealServers("real-ycsb-raw", "go-ycsb's workload B with 32 threads, raw", startYCSB("raw")),
	onRealServers("real-ycsb-txn", "the same in transactions", startYCSB("txn")),
	onRealServers("real-tidb", "32 sessions of TiDB, prepared point selects", startTiDB),
}
