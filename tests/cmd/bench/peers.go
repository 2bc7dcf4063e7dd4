package main

import "context"

// besidePeers is a case that runs a workload on every path. It adds the targets that all such cases have.
func besidePeers(name, summary string, w workload, targets ...target) benchCase {
	if !w.paced {
		targets = append(targets, withinSpreadOf(versus(sidecarPath, bestPeer), p99DiffMetric, 0))
	}
	for _, path := range paths {
		if path.isHTTP2Peer && w.callers == 1 {
			targets = append(targets, below(versus(sidecarPath, path.name), "p50_diff_us", 0))
		}
	}
	targets = append(targets, below(sidecarPath, "rss_mb", loadedMemoryMB))
	return benchCase{name: name, summary: summary, measure: w.measureOnEveryPath, targets: targets}
}

func (w workload) measureOnEveryPath(ctx context.Context, options options, figures recorder) error {
	stage, err := newStage(ctx, w, options.paths, options.workers)
	if err != nil {
		return err
	}
	defer stage.close()
	all, err := interleave(figures.caseName, options.rounds, len(stage.entrances), func(i int) (sample, error) {
		return stage.entrances[i].visit(ctx, w, options, func(s *session) (sample, error) { return s.measure(options.duration) })
	})
	if err == nil {
		resultsOf(options.paths, all).record(figures, w.shown())
	}
	return err
}

// visit measures on new connections, so that no path keeps a lucky or an unlucky set of them.
func (e *entrance) visit(ctx context.Context, w workload, options options, measure func(*session) (sample, error)) (sample, error) {
	session, err := openSession(ctx, w, e, options.connections)
	if err != nil {
		return sample{}, e.explain(err)
	}
	defer session.close()
	result, err := measure(session)
	return result, e.explain(err)
}

func (w workload) shown() latencies {
	switch {
	case w.paced:
		return noLatencies
	case w.callers == 1:
		return addedLatencies
	}
	return plainLatencies
}
