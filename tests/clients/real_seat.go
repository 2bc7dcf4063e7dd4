package clients

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"time"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed"
)

// seat is one client on one path to real servers, with a sidecar and keys of its own.
type seat struct {
	realClient
	path      string
	cluster   *testbed.Cluster
	tls       certs.Files
	isHealthy bool // No fault will strike.

	sidecar *harness.Sidecar // Nil on the direct path.
	pdAddrs []string
	dir     string
	ports   *ports.Block

	tableRows  map[string]int // The TiKV rows of TiDB's cluster tables.
	operations []*operation
	audits     []func(context.Context) error // They run once the store is healed.
	closers    []func() error
}

func (s *seat) String() string { return s.name + "-" + s.path }

func (s *seat) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s, err)
}

func (s *seat) open(ctx context.Context, sidecarTLS certs.Files) (err error) {
	if s.dir, err = os.MkdirTemp("", "tikv-sidecar-client-"); err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(s.dir) })
	if s.ports, err = ports.Reserve(); err != nil {
		return err
	}
	s.onClose(s.ports.Release)
	s.pdAddrs = s.cluster.PDAddrs()
	if s.path == Sidecar {
		options := harness.Options{PD: s.pdAddrs}
		if sidecarTLS.CA != "" {
			options.Args = sidecarTLS.Flags()
		}
		sidecar, err := harness.Start(options)
		if err != nil {
			return err
		}
		s.showLogOnClose("sidecar", sidecar.Log)
		s.closers = append(s.closers, sidecar.Close)
		s.sidecar, s.pdAddrs = sidecar, []string{sidecar.Addr}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.start(s, ctx)
}

// takeSidecarOut leaves it running for a client that stays, whose calls must go on all the same.
func (s *seat) takeSidecarOut(ctx context.Context, at time.Time) {
	if wait.Sleep(ctx, time.Until(at)) != nil {
		return
	}
	said, err := s.sidecar.Release(ctx, "--wait", "70s")
	fmt.Fprintf(os.Stderr, "%s, after %v: %s", s, time.Since(at).Round(time.Second), said)
	if err == nil {
		err = s.sidecar.Stop()
	} else if !s.mustLeave {
		err = nil
	}
	s.audits = append(s.audits, func(context.Context) error { return err })
}

func (s *seat) onClose(action func()) {
	s.closers = append(s.closers, func() error { action(); return nil })
}

func (s *seat) showLogOnClose(whose string, log func() string) {
	s.onClose(func() { showIfAsked(fmt.Sprintf("--- %s: the log of %s\n%s", s, whose, log())) })
}

func (s *seat) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// serve starts a program that runs until the seat is closed, and waits until it passes a check.
func (s *seat) serve(ctx context.Context, check func() error, program string, arguments ...string) error {
	process, err := child.Start(exec.Command(s.programs[program], arguments...))
	if err != nil {
		return err
	}
	s.showLogOnClose(program, process.Output)
	s.onClose(process.Kill)
	for err = check(); err != nil; err = check() {
		if isClosed(process.Exited()) || wait.Sleep(ctx, time.Second/4) != nil {
			return fmt.Errorf("%s did not start: %w\n%s", program, err, process.Output())
		}
	}
	return nil
}

// record adds the figures, and judges them. Direct's figures must be there already.
func (s *seat) record(caseName string, figures *report.Report) (err error) {
	for _, table := range slices.Sorted(maps.Keys(s.tableRows)) {
		rows := s.tableRows[table]
		row := caseName + "/" + s.name + "/" + table
		figures.Add(row, s.path, "rows", float64(rows))
		if direct, found := figures.Value(row, Direct, "rows"); found && direct != float64(rows) {
			err = errors.Join(err, fmt.Errorf("%s has %d TiKV rows, against %.0f directly", table, rows, direct))
		}
	}
	for _, o := range s.operations {
		row := caseName + "/" + s.name + "/" + o.kind
		failed := float64(o.record(figures, row, s.path))
		if said := o.firstError(func(err error) bool { return err != errGivenUp }); said != nil {
			fmt.Fprintf(os.Stderr, "%s, %s: the client said: %.300s\n", row, s.path, said)
		}
		err = errors.Join(err, o.firstError(isFatal))
		if direct, found := figures.Value(row, Direct, "failed"); s.isHealthy && failed > 0 {
			err = errors.Join(err, fmt.Errorf("%s: %.0f failed without a fault", o.kind, failed))
		} else if found && failed > direct {
			err = errors.Join(err, fmt.Errorf("%s: %.0f failed, against %.0f directly", o.kind, failed, direct))
		}
	}
	return err
}

func (s *seat) audit(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, audit := range s.audits {
		err = errors.Join(err, audit(ctx))
	}
	return err
}
