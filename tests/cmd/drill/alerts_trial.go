package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cluster/console"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/workload"
)

const (
	trialRegions = 12
	trialRate    = 6 // Operations a second, of each kind.
	auditTime    = 90 * time.Second
)

var tellingCounts = regexp.MustCompile(`(?m)^tikv_sidecar_\w*(replies|affected_requests|interventions)_total\S* [1-9].*\n`)

var trialCluster = cluster.Config{Stores: 3, Regions: trialRegions}.WithTiKVTimeouts()

// trial is a cluster, a sidecar and a client for one fault.
type trial struct {
	alertOutcome
	job     string
	cluster *cluster.Cluster
	sidecar *harness.Sidecar
	client  *workload.Client
	load    *workload.Workload
}

func (t *trial) start(ctx context.Context) (err error) {
	if t.cluster, err = cluster.Start(trialCluster); err != nil {
		return err
	}
	t.addresses = []string{t.cluster.Store(illStore).Addr()}
	if t.sidecar, err = harness.Start(harness.Options{PD: t.cluster.PDAddrs(), Mode: t.fault.mode, Workers: 1}); err != nil {
		return err
	}
	if t.client, err = workload.Connect(ctx, workload.Settings{Name: sidecarPath, PDAddrs: []string{t.sidecar.Addr}}); err != nil {
		return err
	}
	t.load, err = workload.Prepare(ctx, []*workload.Client{t.client}, trialRegions)
	return err
}

func (t *trial) close() (err error) {
	if t.client != nil {
		t.client.Close()
	}
	if t.sidecar != nil {
		err = t.sidecar.Close()
	}
	if t.cluster != nil {
		t.cluster.Close()
	}
	return err
}

// play keeps the load going until the end, and strikes on the way.
func (t *trial) play(ctx context.Context, strikeAt, endAt time.Time) error {
	var running sync.WaitGroup
	defer running.Wait()
	// Not a deadline, which would travel with the requests.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { t.load.Run(ctx, ctx, trialRate) })
	if group := t.fault.faults.RejectedGroup; group != "" {
		tenant, err := clients.NewTxn([]string{t.sidecar.Addr})
		if err != nil {
			return err
		}
		running.Go(func() {
			defer tenant.Close()
			for wait.Sleep(ctx, time.Second/trialRate) == nil {
				snapshot := tenant.GetSnapshot(t.cluster.Now())
				snapshot.SetResourceGroupName(group)
				snapshot.Get(ctx, cluster.Key(0, "tenant")) // It is there to be refused.
			}
		})
	}
	if err := wait.Sleep(ctx, time.Until(strikeAt)); err != nil {
		return err
	}
	if err := t.strike(ctx); err != nil {
		return err
	}
	return wait.Sleep(ctx, time.Until(endAt))
}

func (t *trial) strike(ctx context.Context) error {
	if t.fault.faults != (cluster.Faults{}) {
		t.cluster.Store(illStore).SetFaults(t.fault.faults)
		return nil
	}
	return t.runScript(ctx, t.fault.script)
}

func (t *trial) runScript(ctx context.Context, script string) error {
	for line := range strings.SplitSeq(script, "; ") {
		var err error
		if text, found := strings.CutPrefix(line, "wait "); found {
			pause, wrong := time.ParseDuration(text)
			err = errors.Join(wrong, wait.Sleep(ctx, pause))
		} else {
			err = console.Console{Cluster: t.cluster, Out: io.Discard}.Run(line)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", line, err)
		}
	}
	return nil
}

// conclude heals the cluster, which the workload's audit needs, and notes what the client suffered.
func (t *trial) conclude(ctx context.Context, strikeAt, endAt time.Time) error {
	_, metrics, err := t.sidecar.Get("/metrics")
	if err != nil {
		return err
	}
	t.log = t.sidecar.Log() + strings.Join(tellingCounts.FindAllString(string(metrics), -1), "")
	store := t.cluster.Store(illStore)
	t.addresses = append(t.addresses, store.Addr())
	store.SetFaults(cluster.Faults{})
	if err := t.runScript(ctx, "pd-delay 0s; pd-heal 1; pd-heal 2; pd-heal 3"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, auditTime)
	defer cancel()
	operations, err := t.load.Audit(ctx)
	t.harm = harmOf(operations, strikeAt, endAt)
	return err
}
