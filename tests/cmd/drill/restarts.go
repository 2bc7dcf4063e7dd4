package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/restart"
)

const (
	loadedRegions = 10 // Two on each store, with four callers each.
	settleTime    = 200 * time.Millisecond
	// afterRelease outlasts each of client-go's periodic calls.
	afterRelease = 65 * time.Second
	// restartConfig sets the default, since the harness would shorten it.
	restartConfig = "drain-timeout = \"15s\"\n"
)

var unnoticed = []target{noFailedOps, atMost("repeated_writes", 0)}

var restartCases = []drillCase{
	{
		name:        "upgrade",
		summary:     "a new process takes over, 20 times in a row",
		measure:     disturbance{times: 20, cause: upgrade}.measure,
		targets:     unnoticed,
		sidecarOnly: true,
	},
	{
		name:        "reload",
		summary:     "the config file is reloaded 20 times, with another mode or a mistake",
		measure:     disturbance{times: 20, cause: reload}.measure,
		targets:     unnoticed,
		sidecarOnly: true,
	},
	{
		name:        "cert-rotation",
		summary:     "the sidecar's certificate and key are replaced 10 times",
		measure:     disturbance{times: 10, cause: rotateCertificate, tls: true}.measure,
		targets:     unnoticed,
		sidecarOnly: true,
	},
	{
		name:        "sidecar-kill",
		summary:     "the process that serves is killed 10 times, with no service manager",
		measure:     disturbance{times: 10, cause: killServer, isOutage: true}.measure,
		targets:     []target{atMost("recovery_ms", 500)},
		sidecarOnly: true,
	},
	{
		name:        "release",
		summary:     "the sidecar releases its clients, and is stopped",
		measure:     disturbance{times: 1, cause: releaseAndStop}.measure,
		targets:     unnoticed,
		sidecarOnly: true,
	},
}

// disturbance is a drill that does something to the sidecar, again and again, under a steady load.
type disturbance struct {
	times    int
	cause    func(ctx context.Context, r rig, round int) error
	tls      bool
	isOutage bool // The time to recover is a figure.
}

func (d disturbance) measure(ctx context.Context, path string, figures recorder) error {
	plan := rigPlan{cluster: cluster.Config{Stores: stores}, sidecar: harness.Options{Config: restartConfig}, tls: d.tls}
	return plan.with(path, func(r rig) error {
		txn, err := clients.NewTxn(r.pdAddrs)
		if err != nil {
			return err
		}
		defer txn.Close()
		ctx, cancel := context.WithTimeout(ctx, 2*giveUpAfter+2*afterRelease)
		defer cancel()
		load := restart.StartLoad(ctx, r.cluster, r.client, txn, loadedRegions)
		recoveries, rawRecovery, err := d.repeat(ctx, r, load)
		tally := load.Stop()
		for _, problem := range tally.Problems {
			fmt.Fprintln(os.Stderr, " ", problem)
		}
		if err != nil {
			return err
		}
		if d.isOutage {
			slices.Sort(recoveries)
			figures.add("recovery_ms", milliseconds(slices.Max(recoveries)))
			figures.add("raw_recovery_ms", milliseconds(rawRecovery))
			figures.add("median_recovery_ms", milliseconds(recoveries[len(recoveries)/2]))
		}
		figures.add("failed_ops", float64(tally.Failed))
		figures.add("undetermined", float64(tally.Undetermined))
		figures.add("repeated_writes", float64(tally.Repeated))
		figures.add("longest_op_ms", milliseconds(tally.Longest))
		figures.add("ops", float64(tally.Done))
		return nil
	})
}

// repeat returns the time from the start of each disturbance until every caller was at work again.
func (d disturbance) repeat(ctx context.Context, r rig, load *restart.Load) (recoveries []time.Duration, worstRaw time.Duration, err error) {
	if err := load.WaitProgress(ctx, time.Now()); err != nil {
		return nil, 0, err
	}
	for round := range d.times {
		time.Sleep(settleTime)
		start := time.Now()
		if err := d.cause(ctx, r, round); err != nil {
			return nil, 0, err
		}
		caused := time.Now()
		if err := load.WaitRawProgress(ctx, caused); err != nil {
			return nil, 0, err
		}
		worstRaw = max(worstRaw, time.Since(start))
		if err := load.WaitProgress(ctx, caused); err != nil {
			return nil, 0, err
		}
		recoveries = append(recoveries, time.Since(start))
	}
	return recoveries, worstRaw, nil
}

func upgrade(_ context.Context, r rig, _ int) error { return r.sidecar.UpgradeBySignal() }

func reload(_ context.Context, r rig, round int) error {
	modes := []string{"observe", "passthrough", "misspelt", "enforce"}
	mode := modes[round%len(modes)]
	err := r.sidecar.Reload(fmt.Sprintf("%smode = %q\n", restartConfig, mode))
	if mode != "misspelt" {
		return err
	}
	if !errors.Is(err, harness.ErrReloadRefused) {
		return errors.Join(errors.New("a bad file was not refused"), err)
	}
	return nil
}

func rotateCertificate(ctx context.Context, r rig, _ int) error {
	pair, err := r.kit.RotateSidecar()
	if err != nil {
		return err
	}
	config, err := clients.TLSConfig(r.kit.Client)
	if err != nil {
		return err
	}
	return wait.Until(ctx, "the sidecar presents its new certificate", func() bool {
		time.Sleep(50 * time.Millisecond) // Handshakes would otherwise be much of the load.
		conn, err := tls.Dial("tcp", r.sidecar.Addr, config)
		if err != nil {
			return false
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Equal(pair.Leaf)
	})
}

func killServer(_ context.Context, r rig, _ int) error {
	_, err := r.sidecar.Crash(syscall.SIGKILL)
	return err
}

func releaseAndStop(ctx context.Context, r rig, _ int) error {
	began := time.Now()
	if _, err := r.sidecar.Release(ctx); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "release: no client was left after", time.Since(began).Round(time.Second))
	if err := r.sidecar.Stop(); err != nil {
		return err
	}
	return wait.Sleep(ctx, afterRelease)
}
