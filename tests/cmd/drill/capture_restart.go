package main

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/capture"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
)

// An outage must outlast the TTL, so the drill halves TiCDC's and shares the restarts among clusters.
const (
	captureTTL         = 5
	captureClusters    = 5
	restartsPerCluster = 4
	captureDrillLimit  = 3 * time.Minute
)

var captureCases = []drillCase{{
	name:    "capture-restart",
	summary: "all PD members restart under two TiCDC 4.0 captures, 20 times",
	measure: measureCaptureRestarts,
	targets: []target{
		atMost("ghost_revisions", 0), atMost("living_evicted", 0), atMost("reregister_ms", (captureTTL+5)*1000),
	},
}}

type captureOutcome struct {
	ghostRevisions, livingEvicted, exits int
	reregister, clean                    []time.Duration // One of each for a restart.
}

func measureCaptureRestarts(ctx context.Context, path string, figures recorder) error {
	ctx, cancel := context.WithTimeout(ctx, captureDrillLimit)
	defer cancel()
	outcomes := make([]captureOutcome, captureClusters)
	group, ctx := errgroup.WithContext(ctx)
	for i := range outcomes {
		group.Go(func() error {
			return withRig(cluster.Config{}, path, func(r rig) error { return outcomes[i].measure(ctx, r) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var total captureOutcome
	for _, outcome := range outcomes {
		total.ghostRevisions += outcome.ghostRevisions
		total.livingEvicted += outcome.livingEvicted
		total.exits += outcome.exits
		total.reregister = append(total.reregister, outcome.reregister...)
		total.clean = append(total.clean, outcome.clean...)
	}
	figures.add("restarts", float64(len(total.reregister)))
	figures.add("ghost_revisions", float64(total.ghostRevisions))
	figures.add("living_evicted", float64(total.livingEvicted))
	figures.add("reregister_ms", milliseconds(slices.Max(total.reregister)))
	figures.add("clean_list_ms", milliseconds(slices.Max(total.clean)))
	figures.add("process_exits", float64(total.exits))
	return nil
}

func (o *captureOutcome) measure(ctx context.Context, r rig) error {
	watcher, err := capture.Watch(ctx, r.cluster.PDAddrs())
	if err != nil {
		return err
	}
	defer watcher.Close()
	var processes []*capture.Process
	for _, address := range []string{"127.0.0.1:8300", "127.0.0.1:8301"} {
		process := capture.Start(capture.Config{PD: r.pdAddrs, Address: address, TTL: captureTTL})
		defer process.Kill()
		processes = append(processes, process)
	}
	if _, _, err := waitForCleanList(ctx, watcher, processes); err != nil {
		return err
	}
	for range restartsPerCluster {
		if err := outlastSessions(ctx, r.cluster, processes); err != nil {
			return err
		}
		back := time.Now()
		registered, clean, err := waitForCleanList(ctx, watcher, processes)
		if err != nil {
			return err
		}
		o.reregister, o.clean = append(o.reregister, registered.Sub(back)), append(o.clean, clean.Sub(back))
	}
	history, err := watcher.CatchUp(ctx)
	if err != nil {
		return err
	}
	o.ghostRevisions, o.livingEvicted = history.GhostRevisions(), history.LivingEvicted(processes...)
	for _, process := range processes {
		o.exits += len(process.Exits())
	}
	return nil
}

// outlastSessions restarts PD as soon as every process has given up its session.
func outlastSessions(ctx context.Context, c *cluster.Cluster, processes []*capture.Process) error {
	c.StopPD()
	for _, process := range processes {
		if err := process.WaitSessionLost(ctx); err != nil {
			return err
		}
	}
	return c.StartPD()
}

// waitForCleanList returns when the last process was registered, and when nothing else was listed.
func waitForCleanList(ctx context.Context, watcher *capture.Watcher, processes []*capture.Process) (registered, clean time.Time, err error) {
	err = wait.Until(ctx, "just the living captures are listed", func() bool {
		list := watcher.History().Latest()
		clean = list.Seen
		for _, process := range processes {
			session := process.Latest()
			if !session.IsRegistered() || !list.Has(session.Key) {
				return false
			}
			if session.Registered.After(registered) {
				registered = session.Registered
			}
		}
		return len(list.Entries) == len(processes)
	})
	return registered, clean, err
}
