package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"tikv-sidecar/tests/cdc"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

const (
	feedOrphans = 20_000
	feedRegions = stores * feedOrphans
	// feedPatience bounds a whole run, and is well above the slowest client's own pacing.
	feedPatience = 5 * time.Minute
)

var (
	intactFeed  = []target{atMost("events_lost", 0), atMost("violations", 0)}
	legacyFloor = milliseconds(cdc.LegacyFloor(feedOrphans))
)

var feedCases = []drillCase{
	{
		name:    "cdc-refused",
		summary: "a store is killed under a model of today's TiCDC, with 20,000 of 100,000 regions",
		rounds:  3, // Resolved timestamps come once a second, which is much of the figure.
		measure: feedRecovery{model: cdc.Current, fault: (*cluster.Store).Stop}.measure,
		targets: append([]target{atMost("recovery_ms", 10_000), atMost("recovery_ms", 1).timesThatOf(directPath)}, intactFeed...),
	},
	{
		name:    "cdc-refused-5.2",
		summary: "the same under a model of TiCDC 5.2; direct is extrapolated from 30 regions",
		measure: feedRecovery{model: cdc.Legacy, fault: (*cluster.Store).Stop, directOrphans: 30}.measure,
		targets: append([]target{atMost("recovery_ms", 1.2*legacyFloor)}, intactFeed...),
	},
	{
		name:    "cdc-silent",
		summary: "that store goes silent under the model of today's TiCDC",
		measure: feedRecovery{model: cdc.Current, fault: setFaults(cluster.Faults{Silent: true})}.measure,
		targets: append([]target{atMost("recovery_ms", 15_000), atMost("recovery_ms", 1).timesThatOf(directPath)}, intactFeed...),
	},
	{
		name:        "cdc-memory",
		summary:     "the sidecar's memory with 100,000 subscriptions",
		measure:     measureFeedMemory,
		sidecarOnly: true,
		targets:     []target{atMost("growth_mb", 32), atLeast("subscriptions", feedRegions)},
	},
}

// feedRecovery is a drill in which a store fails under a change feed, and its leaders move a second later.
type feedRecovery struct {
	model cdc.Model
	fault func(*cluster.Store)
	// directOrphans, if set, is the smaller number of regions from which direct is extrapolated.
	directOrphans int
}

func (d feedRecovery) measure(ctx context.Context, path string, figures recorder) error {
	orphans := feedOrphans
	if path == directPath && d.directOrphans != 0 {
		orphans = d.directOrphans
	}
	ctx, cancel := context.WithTimeout(ctx, feedPatience)
	defer cancel()
	config := cluster.Config{Stores: stores, Regions: stores * orphans, HeartbeatDelay: 100 * time.Millisecond, ManualElections: true}
	return withRig(config, path, func(r rig) error {
		startTS := r.cluster.Now()
		writer := cdc.StartWriter(r.cluster, config.Regions)
		defer writer.Stop()
		client, err := cdc.Start(ctx, d.model, r.pdAddrs, startTS)
		if err != nil {
			return err
		}
		defer client.Close()
		client.ExpireRegionCache()

		lookupsBefore, registrationsBefore := r.cluster.CountRegionLookups(), r.cluster.CountRegistrations()
		recovery, err := d.strike(ctx, r, client)
		if err != nil {
			return err
		}
		figures.add("recovery_ms", milliseconds(recovery)*feedOrphans/float64(orphans))
		if d.model == cdc.Legacy {
			figures.add("floor_ms", legacyFloor)
			figures.add("ms_per_region", milliseconds(recovery)/float64(orphans))
		}
		if orphans != feedOrphans {
			figures.add("extrapolated_from", float64(orphans))
		}
		figures.add("failed_opens", float64(client.Counts().FailedOpens))
		figures.add("registrations", float64(r.cluster.CountRegistrations()-registrationsBefore))
		figures.add("pd_lookups", float64(r.cluster.CountRegionLookups()-lookupsBefore))
		return auditFeed(ctx, client, writer, figures)
	})
}

// strike returns the time from the move until the table has resolved past the fault.
func (d feedRecovery) strike(ctx context.Context, r rig, client *cdc.Client) (time.Duration, error) {
	store := r.cluster.Store(illStore)
	d.fault(store)
	faultTS := r.cluster.Now()
	time.Sleep(electionTime)
	store.MoveLeaders()
	movedAt := time.Now()
	err := client.WaitResolved(ctx, faultTS)
	return time.Since(movedAt), err
}

func auditFeed(ctx context.Context, client *cdc.Client, writer *cdc.Writer, figures recorder) error {
	audit, err := client.Audit(ctx, writer)
	for _, violation := range audit.Violations[:min(violationsShown, len(audit.Violations))] {
		fmt.Fprintln(os.Stderr, "violation:", violation)
	}
	figures.add("events", float64(audit.Committed))
	figures.add("events_lost", float64(audit.Lost))
	figures.add("violations", float64(len(audit.Violations)))
	return err
}

func measureFeedMemory(ctx context.Context, path string, figures recorder) error {
	ctx, cancel := context.WithTimeout(ctx, feedPatience)
	defer cancel()
	return withRig(cluster.Config{Stores: stores, Regions: feedRegions}, path, func(r rig) error {
		idle, err := harness.ResidentBytes(r.sidecar.PID())
		if err != nil {
			return err
		}
		client, err := cdc.Start(ctx, cdc.Current, r.pdAddrs, r.cluster.Now())
		if err != nil {
			return err
		}
		defer client.Close()
		loaded, memoryErr := harness.ResidentBytes(r.sidecar.PID())
		metrics, metricsErr := r.sidecar.Metrics()
		figures.add("growth_mb", float64(loaded-idle)/1e6)
		figures.add("idle_mb", float64(idle)/1e6)
		figures.add("subscriptions", metrics.Sum("tikv_sidecar_cdc_subscriptions"))
		return errors.Join(memoryErr, metricsErr)
	})
}
