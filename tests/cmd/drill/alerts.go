package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/harness/prometheus"
	"tikv-sidecar/tests/harness/wait"
)

const (
	// The rules run so much faster, which makes a scrape each second one in 20 s. The cluster, the client
	// and the sidecar keep their own timeouts.
	ruleSpeedUp = 20
	calmLength  = 4 * time.Second
	faultLength = 35 * time.Second // Past the longest wait of a store's alerts.

	trialsAtOnce = 13
	alertPoll    = 500 * time.Millisecond
)

var faultPattern = flag.String("faults", "", "")

var alertsCase = drillCase{
	name:        "alerts",
	summary:     "each fault, against the shipped alert rules on a real Prometheus",
	measure:     measureAlerts,
	targets:     []target{none("missed"), none("false_alarms")},
	sidecarOnly: true,
}

func measureAlerts(ctx context.Context, _ string, figures recorder) error {
	_, source, _, _ := runtime.Caller(0) // The drill may run from any directory.
	rules, err := os.ReadFile(filepath.Join(filepath.Dir(source), "../../../conf/alerts.yml"))
	if err != nil {
		return err
	}
	trials, err := planTrials(*faultPattern)
	if err != nil {
		return err
	}
	for wave := range slices.Chunk(trials, trialsAtOnce) {
		if err := runWave(ctx, prometheus.Hasten(string(rules), ruleSpeedUp), wave); err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n"+outcomeHeader)
	var hurt, missed, falseAlarms float64
	for _, t := range trials {
		fmt.Fprintln(table, t.row())
		if t.harm.hurt() {
			hurt++
		}
		if t.missed() {
			missed++
		}
		falseAlarms += float64(t.falseAlarms())
		if t.missed() || t.falseAlarms() > 0 {
			fmt.Fprintf(os.Stderr, "\nThe sidecar's log of %q:\n%s", t.fault, t.log)
		}
	}
	figures.add("faults", float64(len(trials)))
	figures.add("hurt", hurt)
	figures.add("missed", missed)
	figures.add("false_alarms", falseAlarms)
	return table.Flush()
}

func planTrials(pattern string) (trials []*trial, err error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	for i, fault := range alertFaults {
		if wanted.MatchString(fault.String()) {
			outcome := alertOutcome{fault: fault, fired: map[string]firedAlert{}}
			trials = append(trials, &trial{alertOutcome: outcome, job: fmt.Sprint("tikv-sidecar-", i)})
		}
	}
	if trials == nil {
		return nil, fmt.Errorf("no fault matches %q", pattern)
	}
	return trials, nil
}

// runWave plays some trials side by side, each as a job of one Prometheus.
func runWave(ctx context.Context, rules string, wave []*trial) (err error) {
	defer func() { err = errors.Join(err, forEachTrial(wave, (*trial).close)) }()
	jobs := map[string][]string{}
	for _, t := range wave { // One at a time, lest the crowd make a store look ill.
		if err := t.start(ctx); err != nil {
			return fmt.Errorf("%v: %w", t.fault, err)
		}
		jobs[t.job] = []string{t.sidecar.AdminAddr}
	}
	server, err := prometheus.Start(rules, jobs)
	if err != nil {
		return err
	}
	defer server.Close()
	starting, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	if err := wait.Until(starting, "Prometheus scrapes every sidecar", func() bool {
		count, _ := server.CountSeries("up == 1")
		return count == len(wave)
	}); err != nil {
		return fmt.Errorf("%w\n%s", err, server.Log())
	}

	strikeAt := time.Now().Add(calmLength)
	endAt := strikeAt.Add(faultLength)
	var watcher errgroup.Group
	watcher.Go(func() error { return collectAlerts(ctx, server, wave, strikeAt, endAt) })
	err = forEachTrial(wave, func(t *trial) error { return t.play(ctx, strikeAt, endAt) })
	if err := errors.Join(err, watcher.Wait()); err != nil {
		return err
	}
	return forEachTrial(wave, func(t *trial) error { return t.conclude(ctx, strikeAt, endAt) })
}

func forEachTrial(wave []*trial, do func(*trial) error) error {
	var group errgroup.Group
	for _, t := range wave {
		group.Go(func() error {
			if err := do(t); err != nil {
				return fmt.Errorf("%v: %w", t.fault, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func collectAlerts(ctx context.Context, server *prometheus.Server, wave []*trial, strikeAt, endAt time.Time) error {
	for time.Now().Before(endAt) {
		rules, err := server.Rules()
		if err != nil {
			return err
		}
		for _, rule := range rules {
			if rule.LastError != "" {
				return fmt.Errorf("the rule %s: %s", rule.Name, rule.LastError)
			}
			for _, alert := range rule.Alerts {
				index := slices.IndexFunc(wave, func(t *trial) bool { return t.job == alert.Labels["job"] })
				if index < 0 {
					return fmt.Errorf("an alert names no cluster: %v", alert.Labels)
				}
				if alert.State == "firing" {
					wave[index].note(firedAlert{Alert: alert, early: time.Now().Before(strikeAt), waits: rule.Duration > 0})
				}
			}
		}
		if err := wait.Sleep(ctx, alertPoll); err != nil {
			return err
		}
	}
	return nil
}
