package main

import "context"

// bestPeer stands for the HTTP/2 peer with the lowest median CPU in a case.
const bestPeer = "best-h2"

// besidePeers is a case that runs a workload on every path.
func besidePeers(name, summary string, w workload) benchCase {
	return benchCase{name: name, summary: summary, measure: w.measureOnEveryPath, targets: w.targets()}
}

func (w workload) targets() []target {
	limit := 0.8
	if w.callers == 1 {
		limit = 0.95 // Waking up is most of the cost, and no proxy can avoid it.
	}
	targets := []target{atMost(versus(sidecarPath, bestPeer), cpuRatioMetric, limit)}
	if !w.tls {
		targets = append(targets, atMost(versus(sidecarPath, tcpRelayPath), cpuRatioMetric, 1.15))
	}
	for _, path := range paths {
		if row := versus(sidecarPath, path.name); path.isHTTP2Peer && w.callers == 1 {
			targets = append(targets, below(row, "p50_diff_us", 0), below(row, "p99_diff_us", 0))
		}
	}
	return targets
}

func (w workload) measureOnEveryPath(ctx context.Context, options options, figures recorder) error {
	stage, err := newStage(ctx, w, options.paths, options.workers)
	if err != nil {
		return err
	}
	defer stage.close()
	all, err := interleave(figures.caseName, options.rounds, len(stage.entrances), func(i int) (sample, error) {
		to := stage.entrances[i]
		session, err := openSession(ctx, w, to, options.connections)
		if err != nil {
			return sample{}, to.explain(err)
		}
		defer session.close()
		result, err := session.measure(options.duration)
		return result, to.explain(err)
	})
	if err != nil {
		return err
	}
	byPath := map[string]series{}
	for i, path := range options.paths {
		byPath[path.name] = all[i]
	}
	w.addPaths(figures, byPath)
	w.addComparisons(figures, byPath)
	return nil
}

func (w workload) addPaths(figures recorder, byPath map[string]series) {
	direct := byPath[directPath]
	for _, path := range paths {
		rounds := byPath[path.name]
		if rounds == nil {
			continue
		}
		figures.addSpread(path.name, cpuMetric, rounds.cpu())
		figures.add(path.name, "ops_per_s", median(rounds.rate()))
		if !w.paced {
			figures.add(path.name, "p50_us", median(rounds.p50()))
			figures.add(path.name, "p99_us", median(rounds.p99()))
		}
		figures.add(path.name, "rss_mb", median(rounds.rss()))
		if w.callers == 1 && direct != nil && path.name != directPath {
			figures.addSpread(path.name, "added_p50_us", differences(rounds.p50(), direct.p50()))
			figures.addSpread(path.name, "added_p99_us", differences(rounds.p99(), direct.p99()))
		}
	}
}

func (w workload) addComparisons(figures recorder, byPath map[string]series) {
	sidecar := byPath[sidecarPath]
	if other := byPath[baselinePath]; sidecar != nil && other != nil {
		figures.addSpread(versus(sidecarPath, baselinePath), cpuRatioMetric, ratios(sidecar.cpu(), other.cpu()))
	}
	var best series // Chosen once: the lowest of each round would be the luckiest, not the cheapest.
	for _, path := range paths {
		peer, row := byPath[path.name], versus(sidecarPath, path.name)
		if sidecar == nil || peer == nil || !path.isPeer() {
			continue
		}
		figures.addSpread(row, cpuRatioMetric, ratios(sidecar.cpu(), peer.cpu()))
		if w.callers == 1 {
			figures.addSpread(row, "p50_diff_us", differences(sidecar.p50(), peer.p50()))
			figures.addSpread(row, "p99_diff_us", differences(sidecar.p99(), peer.p99()))
		}
		if path.isHTTP2Peer && (best == nil || median(peer.cpu()) < median(best.cpu())) {
			best = peer
		}
	}
	for _, path := range []string{sidecarPath, tcpRelayPath} {
		if rounds := byPath[path]; rounds != nil && best != nil {
			figures.addSpread(versus(path, bestPeer), cpuRatioMetric, ratios(rounds.cpu(), best.cpu()))
		}
	}
}
