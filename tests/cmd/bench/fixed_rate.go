package main

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"
)

const (
	saturatingCallers = 64
	saturationRounds  = 3
	// Calls beyond so many wait for a caller, and that wait counts in their latency.
	mostOpenCalls = 512
	// A p99.9 needs more calls than the other figures.
	fixedRateStretch = 3
)

// measureFixedRate offers every path the same rate. It leaves out the HTTP/2 peers, which that rate
// may overload.
func measureFixedRate(ctx context.Context, options options, figures recorder) error {
	paths := slices.DeleteFunc(slices.Clone(options.paths), func(p path) bool { return p.isHTTP2Peer })
	if len(paths) == 0 {
		return nil
	}
	w := unaryReads(mostOpenCalls)
	stage, err := newStage(ctx, w, paths, options.workers)
	if err != nil {
		return err
	}
	defer stage.close()
	rate := options.rate
	if rate == 0 {
		saturation, err := slowestSaturation(ctx, stage, options, figures.caseName)
		if err != nil {
			return err
		}
		rate = saturation / 2
	}
	all, err := interleave(figures.caseName, options.rounds, len(paths), func(i int) (sample, error) {
		return stage.entrances[i].visit(ctx, w, options, func(s *session) (sample, error) {
			return s.measureLoad(func(duration time.Duration) (sample, error) {
				return driveAtRate(s.callers, rate, duration)
			}, fixedRateStretch*options.duration)
		})
	})
	if err == nil {
		resultsOf(paths, all).record(figures, tailLatencies)
	}
	return err
}

// slowestSaturation returns the operations a second that every path can carry.
func slowestSaturation(ctx context.Context, stage *stage, options options, caseName string) (float64, error) {
	all, err := interleave(caseName+", saturation", saturationRounds, len(stage.entrances), func(i int) (sample, error) {
		return stage.entrances[i].visit(ctx, unaryReads(saturatingCallers), options, func(s *session) (sample, error) {
			return s.measure(options.duration)
		})
	})
	slowest := math.Inf(1)
	for _, rounds := range all {
		slowest = min(slowest, median(rounds.rate()))
	}
	return slowest, err
}

// driveAtRate is an open loop: an operation is due whatever became of the earlier ones.
func driveAtRate(callers []operation, rate float64, duration time.Duration) (sample, error) {
	period := max(time.Nanosecond, time.Duration(float64(time.Second)/rate))
	due := make(chan time.Time, max(1, duration/period))
	start, paced := time.Now(), make(chan error)
	go func() { paced <- pace(due, period) }()
	result, err := together(callers, start, func(operate operation) ([]time.Duration, error) { return serveDue(operate, due) })
	return result, errors.Join(err, <-paced)
}

// serveDue times each operation from when it was due, so that a stall counts for all that it holds up.
func serveDue(operate operation, due <-chan time.Time) (latencies []time.Duration, err error) {
	for at := range due {
		if err := operate(); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(at))
	}
	return latencies, nil
}
