package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"tikv-sidecar/tests/harness/wait"
)

// probePeriod is how often the sidecar probes a store that has no traffic.
const probePeriod = 10 * time.Second

// settleTime lets the sidecar probe every store once, which opens its connections.
const settleTime = probePeriod + time.Second

func measureMemory(ctx context.Context, options options, figures recorder) error {
	w := unaryReads(64)
	w.layout = layout{Stores: 5, Regions: 5}
	return withSettledSidecar(ctx, w, options, figures.caseName, func(to *entrance, idle usage) error {
		session, err := openSession(ctx, w, to, options.connections)
		if err != nil {
			return err
		}
		defer session.close()
		all, err := interleave(figures.caseName, options.rounds, 1, func(int) (sample, error) { return session.measure(options.duration) })
		if err != nil {
			return err
		}
		figures.add(sidecarPath, "idle_rss_mb", megabytes(idle.rssBytes))
		figures.add(sidecarPath, "loaded_rss_mb", slices.Max(all[0].rss()))
		return nil
	})
}

func measureIdle(ctx context.Context, options options, figures recorder) error {
	w := workload{layout: layout{Stores: 100, Regions: 100}}
	return withSettledSidecar(ctx, w, options, figures.caseName, func(to *entrance, before usage) error {
		const length = 2 * probePeriod
		after, err := usageAfter(ctx, length, to.pid)
		if err != nil {
			return err
		}
		figures.add(sidecarPath, "idle_rss_mb", megabytes(after.rssBytes))
		figures.add(sidecarPath, "idle_cpu_pct", 100*float64(after.cpu-before.cpu)/float64(length))
		return nil
	})
}

func withSettledSidecar(ctx context.Context, w workload, options options, caseName string, use func(*entrance, usage) error) error {
	stage, err := newStage(ctx, w, sidecarAlone, options.workers)
	if err != nil {
		return err
	}
	defer stage.close()
	fmt.Fprintf(os.Stderr, "%s: idling\n", caseName)
	to := stage.entrances[0]
	settled, err := usageAfter(ctx, settleTime, to.pid)
	if err == nil {
		err = use(to, settled)
	}
	return to.explain(err)
}

func usageAfter(ctx context.Context, length time.Duration, pid int) (usage, error) {
	if err := wait.Sleep(ctx, length); err != nil {
		return usage{}, err
	}
	return usageOf(pid)
}
