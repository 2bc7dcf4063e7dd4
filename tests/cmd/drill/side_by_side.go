package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tikv/client-go/v2/kv"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/workload"
)

const (
	tunedReadTimeout = 200 * time.Millisecond
	// Operations arrive for so long before the fault, and after its healing.
	leadIn, leadOut = 3 * time.Second, 5 * time.Second
)

// scenario is a fault that three clients go through together, on one cluster.
type scenario struct {
	before      script // It runs before the clients connect.
	idle        time.Duration
	script      script
	endsByMove  bool // The ill store loses its leaders, and every read must be clear 1 s after that.
	apiV2       bool
	sidecarArgs []string
	targets     []target // Beyond those of every scenario.
	replicaRead kv.ReplicaReadType
}

// episode is what happened in one run of a scenario.
type episode struct {
	servers           string
	faultAt, healedAt time.Time
	movedAt           time.Time // Zero unless the ill store was seen to lead nothing.
	operations        []workload.Operation
	storeRequests     map[string]float64 // By path.
	stateChanges      float64
	sidecar           *harness.Sidecar
}

func (sc scenario) named(name, summary string) drillCase {
	return drillCase{name: name, summary: summary, scenario: &sc, targets: append(neverWorseThanDirect(sc.endsByMove), sc.targets...)}
}

func (sc scenario) measure(ctx context.Context, name string, o options, figures *report.Report) (err error) {
	c, err := testbed.Start(ctx, testbed.Options{Binaries: o.binaries, APIV2: sc.apiV2})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	s := &stage{Cluster: c}
	if s.leaders, err = c.Leaders(); err != nil {
		return err
	}
	defer s.leaders.Close()
	if sc.before != nil {
		if err := sc.before(ctx, s); err != nil {
			return err
		}
	}
	sidecar, err := harness.Start(harness.Options{PD: c.PDAddrs(), Args: sc.sidecarArgs})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sidecar.Close()) }()

	var clients []*workload.Client
	for _, settings := range sc.clients(c.PDAddrs(), sidecar.Addr, o.path) {
		client, err := workload.Connect(ctx, settings)
		if err != nil {
			return err
		}
		defer client.Close()
		clients = append(clients, client)
	}
	fmt.Fprintf(os.Stderr, "%s: measuring on %s\n", name, c.Describe())
	e := &episode{servers: c.Describe(), sidecar: sidecar, storeRequests: map[string]float64{}}
	if err := sc.play(ctx, s, clients, e); err != nil {
		return err
	}
	if o.verbose {
		e.explain(os.Stderr)
	}
	e.record(name, clients, figures)
	if o.chartPath == "" {
		return nil
	}
	return e.drawChart(o.chartPath, name, clients)
}

func (sc scenario) clients(pdAddrs []string, sidecarAddr, onlyPath string) []workload.Settings {
	all := []workload.Settings{
		{Name: directPath, PDAddrs: pdAddrs},
		{Name: tunedPath, PDAddrs: pdAddrs, ReadTimeout: tunedReadTimeout},
		{Name: sidecarPath, PDAddrs: []string{sidecarAddr}},
	}
	for i := range all {
		all[i].ReplicaRead = sc.replicaRead
		if sc.apiV2 {
			all[i].Keyspace = testbed.Keyspace
		}
	}
	return slices.DeleteFunc(all, func(s workload.Settings) bool { return onlyPath != "" && s.Name != onlyPath })
}

func (sc scenario) play(ctx context.Context, s *stage, clients []*workload.Client, e *episode) error {
	load, err := workload.Prepare(ctx, clients, s.Options.Regions)
	if err != nil {
		return err
	}
	if err := wait.Sleep(ctx, sc.idle); err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	arriving, stopArrivals := context.WithCancel(ctx)
	defer stopArrivals()
	background.Go(func() { load.Run(ctx, arriving, *scenarioRate) })
	if sc.idle == 0 { // Otherwise the traffic would wake the regions.
		wait.Sleep(ctx, leadIn)
	}

	if err := e.countRequests(clients, -1); err != nil {
		return err
	}
	e.faultAt = time.Now()
	if sc.endsByMove {
		background.Go(func() {
			if s.awaitNoLeaders(arriving, illStore) == nil {
				e.movedAt = time.Now()
			}
		})
	}
	if err := sc.script(ctx, s); err != nil {
		return err
	}
	e.healedAt = time.Now()
	if err := errors.Join(s.heal(ctx), wait.Sleep(ctx, leadOut)); err != nil {
		return err
	}
	stopArrivals()
	background.Wait()
	if err := e.countRequests(clients, +1); err != nil {
		return err
	}
	e.operations, err = load.Audit(ctx)
	return err
}
