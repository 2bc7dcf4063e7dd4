package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed"
)

const (
	evictAfter = 5 * time.Second
	// patience bounds a client's start, and the audit of what it wrote.
	patience = 3 * time.Minute
)

// RealCase is one drill on real servers.
type RealCase struct {
	Name, Summary string

	fault      testbed.Fault // At illStore. Empty is none.
	evict, tls bool
	release    bool // Each sidecar releases its client, and is stopped.
}

// RealCases lists them all.
var RealCases = []RealCase{
	{Name: "healthy", Summary: "no fault"},
	{Name: "refused", Summary: "a store is killed", fault: testbed.Killed},
	{Name: "half-dead-evicted", Summary: "a store's read pool hangs, and PD evicts its leaders after 5 s", fault: testbed.ReadPoolHung, evict: true},
	{Name: "tls", Summary: "the same as half-dead-evicted, with mutual TLS on every hop", fault: testbed.ReadPoolHung, evict: true, tls: true},
	{Name: "release", Summary: "the sidecar releases its client, and is stopped", release: true},
}

// RealRun says what a case on real servers runs, and where its figures go.
type RealRun struct {
	Binaries       string // As in testbed.Options.
	Drivers        string // The directory of the client libraries' drivers.
	Clients, Paths []string
	Figures        *report.Report
}

// Measure runs the clients on all paths side by side, through one fault. It returns what it skipped,
// each with the reason. A wrong or lost value is an error. So is a failed call without a fault, and
// with one, more failed calls than direct has.
func (c RealCase) Measure(ctx context.Context, run RealRun) (skipped []string, err error) {
	var together []realClient
	for _, client := range realClients {
		if !slices.Contains(run.Clients, client.name) {
			continue
		}
		if why := client.locate(run, c.tls); why != nil {
			skipped = append(skipped, fmt.Sprintf("%s: %v", client.name, why))
		} else {
			together = append(together, client)
		}
	}
	if len(together) == 0 {
		return skipped, nil
	}
	if err = c.measureTogether(ctx, run, together); errors.Is(err, harness.ErrUnavailable) {
		return append(skipped, err.Error()), nil
	}
	return skipped, err
}

func (c RealCase) measureTogether(ctx context.Context, run RealRun, together []realClient) (err error) {
	options, kit := testbed.Options{Binaries: run.Binaries}, new(certs.Kit)
	if c.tls {
		if kit, err = certs.NewKit(); err != nil {
			return err
		}
		defer kit.Close()
		options.TLS = kit.Authority
	}
	cluster, err := testbed.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if c.fault != "" {
		if err := cluster.Supports(c.fault); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "%s: on %s\n", c.Name, cluster.Describe())

	var seats []*seat
	for _, client := range together {
		for _, path := range run.Paths {
			s := &seat{realClient: client, path: path, cluster: cluster, tls: kit.Client, isHealthy: c.fault == ""}
			defer func() { err = errors.Join(err, s.blame(s.close())) }()
			fmt.Fprintf(os.Stderr, "%s: starting %s\n", c.Name, s)
			if failure := s.open(ctx, kit.Sidecar); failure == nil {
				seats = append(seats, s)
			} else if err = errors.Join(err, s.blame(failure)); ctx.Err() != nil {
				return err
			}
		}
	}
	if failure := c.load(ctx, cluster, seats); failure != nil {
		return errors.Join(err, failure)
	}
	findings := make([]error, len(seats))
	var auditing sync.WaitGroup
	for i, s := range seats {
		err = errors.Join(err, s.blame(s.record(c.Name, run.Figures)))
		auditing.Go(func() { findings[i] = s.blame(s.audit(ctx)) })
	}
	auditing.Wait()
	return errors.Join(err, errors.Join(findings...))
}

// load runs every operation through the fault, and then heals the store.
func (c RealCase) load(ctx context.Context, cluster *testbed.Cluster, seats []*seat) error {
	faultAt, length := time.Now().Add(leadIn), faultLength
	if c.release {
		length = releaseLength
	}
	var running sync.WaitGroup
	for _, s := range seats {
		for _, o := range s.operations {
			running.Go(func() { o.repeat(ctx, faultAt, length) })
		}
		if c.release && s.sidecar != nil {
			running.Go(func() { s.takeSidecarOut(ctx, faultAt) })
		}
	}
	err := wait.Sleep(ctx, time.Until(faultAt))
	if err == nil && c.fault != "" {
		err = cluster.Strike(illStore, c.fault)
	}
	if err == nil && c.evict && wait.Sleep(ctx, time.Until(faultAt.Add(evictAfter))) == nil {
		err = cluster.Evict(ctx, illStore)
	}
	running.Wait()
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return cluster.Heal(ctx, illStore)
}
