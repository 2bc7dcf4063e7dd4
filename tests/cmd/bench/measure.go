package main

import (
	"slices"
	"sync"
	"time"
)

// warmUp is long enough for upstream connections to open and for buffers to reach their size.
const warmUp = 100 * time.Millisecond

// A sample is one measurement of one workload on one path.
type sample struct {
	latencies []time.Duration // Sorted, one for each operation.
	elapsed   time.Duration
	proxyCPU  time.Duration
	rssBytes  int
}

// measure warms the session up, and takes one sample of it.
func (s *session) measure(duration time.Duration) (sample, error) {
	defer s.giveUpAfter(duration + patience).Stop()
	if _, err := drive(s.callers, warmUp); err != nil {
		return sample{}, err
	}

	// No operation is in flight at either reading, so the CPU time is that of whole operations.
	before, err := usageOf(s.pid)
	if err != nil {
		return sample{}, err
	}
	result, err := drive(s.callers, duration)
	if err != nil {
		return sample{}, err
	}
	after, err := usageOf(s.pid)
	result.proxyCPU, result.rssBytes = after.cpu-before.cpu, after.rssBytes
	return result, err
}

// drive has every caller repeat its operation until the duration is over, and at least once.
func drive(callers []operation, duration time.Duration) (sample, error) {
	latencies := make([][]time.Duration, len(callers))
	errs := make([]error, len(callers))
	var running sync.WaitGroup
	start := time.Now()
	for i, operate := range callers {
		running.Go(func() { latencies[i], errs[i] = repeat(operate, start.Add(duration)) })
	}
	running.Wait()
	result := sample{elapsed: time.Since(start), latencies: slices.Concat(latencies...)}
	slices.Sort(result.latencies)
	for _, err := range errs {
		if err != nil {
			return sample{}, err
		}
	}
	return result, nil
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
