package main

import "slices"

// bestPeer stands for the HTTP/2 peer with the lowest median in a case: of CPU, or of p99 for that figure.
const bestPeer = "best-h2"

// latencies says how much of them a case shows. Each level includes those before it.
type latencies int

const (
	noLatencies    latencies = iota
	plainLatencies           // p50 and p99.
	addedLatencies           // What a path adds to direct's, which means little where callers queue.
	tailLatencies            // p99.9.
)

// results is one case's rounds, by the name of the path.
type results map[string]series

func resultsOf(paths []path, all []series) results {
	byPath := results{}
	for i, path := range paths {
		byPath[path.name] = all[i]
	}
	return byPath
}

func (r results) record(figures recorder, shown latencies) {
	for _, name := range append(namesOf(paths), baselinePath) {
		if r[name] != nil {
			r.recordPath(figures, name, shown)
		}
	}
	if r[sidecarPath] == nil {
		return
	}
	for _, name := range append(namesOf(paths), baselinePath) {
		if r[name] != nil && name != sidecarPath {
			r.compareSidecarWith(figures, name, shown)
		}
	}
	r.compareWithBestPeer(figures, shown)
}

func (r results) recordPath(figures recorder, name string, shown latencies) {
	rounds, direct := r[name], r[directPath]
	figures.addSpread(name, cpuMetric, rounds.cpu())
	figures.addSpread(name, "total_cpu_us_per_op", rounds.totalCPU())
	figures.add(name, "client_us", median(rounds.of(func(r reading) float64 { return r.clientCPUPerOp })))
	figures.add(name, "store_us", median(rounds.of(func(r reading) float64 { return r.storeCPUPerOp })))
	figures.add(name, "ops_per_s", median(rounds.rate()))
	figures.add(name, "rss_mb", slices.Max(rounds.rss()))
	addLatency := func(metric string, of func(series) []float64) {
		figures.addSpread(name, metric, of(rounds))
		if shown >= addedLatencies && direct != nil && name != directPath {
			figures.addSpread(name, "added_"+metric, differences(of(rounds), of(direct)))
		}
	}
	if shown >= plainLatencies {
		addLatency("p50_us", series.p50)
		addLatency("p99_us", series.p99)
	}
	if shown >= tailLatencies {
		addLatency("p999_us", series.p999)
	}
}

func (r results) compareSidecarWith(figures recorder, name string, shown latencies) {
	sidecar, other, row := r[sidecarPath], r[name], versus(sidecarPath, name)
	if name != directPath {
		figures.addSpread(row, cpuRatioMetric, ratios(sidecar.cpu(), other.cpu()))
	}
	figures.addSpread(row, totalRatioMetric, ratios(sidecar.totalCPU(), other.totalCPU()))
	figures.addSpread(row, "ops_ratio", ratios(sidecar.rate(), other.rate()))
	if shown >= plainLatencies {
		figures.addSpread(row, "p50_diff_us", differences(sidecar.p50(), other.p50()))
		figures.addSpread(row, p99DiffMetric, differences(sidecar.p99(), other.p99()))
	}
}

func (r results) compareWithBestPeer(figures recorder, shown latencies) {
	cheapest := r.bestPeerBy(series.cpu)
	if cheapest == nil {
		return
	}
	for _, name := range []string{sidecarPath, tcpRelayPath, bareRelayPath} {
		if r[name] != nil {
			figures.addSpread(versus(name, bestPeer), cpuRatioMetric, ratios(r[name].cpu(), cheapest.cpu()))
		}
	}
	if shown >= plainLatencies {
		quickest := r.bestPeerBy(series.p99)
		figures.addSpread(versus(sidecarPath, bestPeer), p99DiffMetric, differences(r[sidecarPath].p99(), quickest.p99()))
	}
}

// bestPeerBy chooses once: the lowest of each round would be the luckiest, not the best.
func (r results) bestPeerBy(figure func(series) []float64) (best series) {
	for _, path := range paths {
		if peer := r[path.name]; path.isHTTP2Peer && peer != nil && (best == nil || median(figure(peer)) < median(figure(best))) {
			best = peer
		}
	}
	return best
}
