package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

const (
	soakRegions = 500
	// Warm-up is this part of the load's time. At full length it outlasts the ten minutes of history
	// that the sidecar keeps for its status page.
	warmUpDivisor = 3
	// longestRest outlasts the sidecar's own idle connections, which it closes within two minutes.
	longestRest = 130 * time.Second
	restDivisor = 10
)

var soakLength = flag.Duration("duration", 30*time.Minute, "")

var soakCase = drillCase{
	name:    "soak",
	summary: "a light load under recurring faults, for 30 minutes",
	measure: measureSoak,
	targets: []target{
		atMost("rss_growth_pct", 2), atMost("fd_growth", 0), atMost("crashes", 0), atMost("violations", 0),
	},
	sidecarOnly: true,
}

var errCrashed = errors.New("the sidecar crashed or hung")

// footprint is what the sidecar holds after a stretch of the soak.
type footprint struct {
	rssBytes    int // The median under the last round of faults.
	descriptors int // At rest, with no client and no fault.
}

type soak struct {
	rig
	began  time.Time
	faults int
	tally  soakTally
}

func measureSoak(ctx context.Context, path string, figures recorder) error {
	plan := rigPlan{
		cluster: cluster.Config{Stores: stores, Regions: soakRegions, HeartbeatDelay: 100 * time.Millisecond},
		sidecar: harness.Options{Config: restartConfig},
	}
	return plan.with(path, func(r rig) error {
		r.client.Close() // No client may be left when descriptors are counted.
		s := &soak{rig: r, began: time.Now()}
		warmUp := *soakLength / warmUpDivisor
		warm, err := s.endure(ctx, warmUp)
		var last footprint
		if err == nil {
			last, err = s.endure(ctx, *soakLength-warmUp)
		}
		if err != nil && ctx.Err() == nil {
			err = errors.Join(err, s.checkAlive()) // A crash may first show as a client's failure.
		}
		switch {
		case errors.Is(err, errCrashed):
			fmt.Fprintln(os.Stderr, err)
			r.sidecar.Kill()
			figures.add("crashes", 1)
		case err != nil:
			return err
		default:
			figures.add("rss_growth_pct", 100*float64(last.rssBytes-warm.rssBytes)/float64(warm.rssBytes))
			figures.add("fd_growth", float64(last.descriptors-warm.descriptors))
			figures.add("crashes", 0)
			figures.add("rss_mb", float64(last.rssBytes)/1e6)
			figures.add("fds", float64(last.descriptors))
		}
		figures.add("violations", float64(s.tally.violations.Load()))
		figures.add("faults", float64(s.faults))
		figures.add("ops", float64(s.tally.done.Load()))
		figures.add("failed_ops", float64(s.tally.failed.Load()))
		return nil
	})
}

// endure runs whole rounds of faults under load, for at least the given time, and then rests.
func (s *soak) endure(ctx context.Context, length time.Duration) (result footprint, err error) {
	load, err := startSoakLoad(ctx, s.rig, &s.tally)
	if err != nil {
		return result, err
	}
	for end, more := time.Now().Add(length), true; more; more = err == nil && time.Now().Before(end) {
		result.rssBytes, err = s.round(ctx, load)
	}
	load.stop()
	if err != nil {
		return result, err
	}
	if result.descriptors, err = s.rest(ctx); err == nil {
		s.say("%d descriptors at rest", result.descriptors)
	}
	return result, err
}

// round inflicts every fault once, and returns the median of the sidecar's memory after each.
func (s *soak) round(ctx context.Context, load *soakLoad) (int, error) {
	var sizes []int
	for _, fault := range soakFaults {
		if err := errors.Join(fault(ctx, s.rig), wait.Sleep(ctx, soakCalm), s.checkAlive()); err != nil {
			return 0, err
		}
		s.faults++
		size, err := harness.ResidentBytes(s.sidecar.PID())
		if err != nil {
			return 0, err
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	median := sizes[len(sizes)/2]
	s.say("%.2f MB resident after %d faults and %d operations", float64(median)/1e6, s.faults, s.tally.done.Load())
	return median, load.checkProgress(ctx)
}

// rest returns the fewest descriptors seen, since a probe or a read of a file holds one for a moment.
func (s *soak) rest(ctx context.Context) (int, error) {
	var counts []int
	for end := time.Now().Add(min(longestRest, *soakLength/restDivisor)); len(counts) == 0 || time.Now().Before(end); {
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return 0, err
		}
		open, err := s.sidecar.OpenDescriptors()
		if err != nil {
			return 0, err
		}
		counts = append(counts, open)
	}
	return slices.Min(counts), s.checkAlive()
}

func (s *soak) checkAlive() error {
	if err := errors.Join(s.sidecar.WaitAlive(), s.sidecar.CheckNoCrash()); err != nil {
		return fmt.Errorf("%w: %w", errCrashed, err)
	}
	return nil
}

func (s *soak) say(format string, arguments ...any) {
	fmt.Fprintf(os.Stderr, "soak: %v: %s\n", time.Since(s.began).Round(time.Second), fmt.Sprintf(format, arguments...))
}
