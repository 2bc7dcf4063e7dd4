package main

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// warmUp is long enough for upstream connections to open and for buffers to reach their size.
const warmUp = 100 * time.Millisecond

// A sample is one measurement of one workload on one path.
type sample struct {
	latencies []time.Duration // One for each operation.
	elapsed   time.Duration
	spent
}

// A load keeps a path busy for a time, and returns once no operation is in flight.
type load func(time.Duration) (sample, error)

// measure warms a load up, and takes one sample of it.
func (m meter) measure(run load, warmUp, duration time.Duration) (result sample, err error) {
	if _, err := run(warmUp); err != nil {
		return sample{}, err
	}
	cost, err := m.during(func() (err error) {
		result, err = run(duration)
		return err
	})
	result.spent = cost
	return result, err
}

func (s *session) measure(duration time.Duration) (sample, error) {
	return s.measureLoad(s.saturate, duration)
}

func (s *session) measureLoad(run load, duration time.Duration) (sample, error) {
	defer s.giveUpAfter(duration + patience).Stop()
	return s.meter().measure(run, warmUp, duration)
}

func (s *session) saturate(duration time.Duration) (sample, error) { return drive(s.callers, duration) }

// drive has every caller repeat its operation until the duration is over, and at least once.
func drive(callers []operation, duration time.Duration) (sample, error) {
	start := time.Now()
	return together(callers, start, func(operate operation) ([]time.Duration, error) {
		return repeat(operate, start.Add(duration))
	})
}

// together runs all callers at once, and pools their latencies.
func together(callers []operation, start time.Time, run func(operation) ([]time.Duration, error)) (sample, error) {
	latencies := make([][]time.Duration, len(callers))
	var running errgroup.Group
	for i, operate := range callers {
		running.Go(func() (err error) {
			latencies[i], err = run(operate)
			return err
		})
	}
	err := running.Wait()
	return sample{elapsed: time.Since(start), latencies: slices.Concat(latencies...)}, err
}

func repeat(operate operation, end time.Time) ([]time.Duration, error) {
	var latencies []time.Duration
	for began := time.Now(); ; {
		if err := operate(); err != nil {
			return nil, err
		}
		now := time.Now()
		latencies = append(latencies, now.Sub(began))
		if now.After(end) {
			return latencies, nil
		}
		began = now
	}
}
