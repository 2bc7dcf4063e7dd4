package clients

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/workload"
)

const (
	arrivalGap = 500 * time.Millisecond
	// leadIn wakes sleeping regions before the fault.
	leadIn      = 6 * time.Second
	faultLength = 40 * time.Second
	// releaseLength is as long as the bank has accounts for.
	releaseLength = 110 * time.Second
	// grace lets the last operations end. Those that outlast it have failed.
	grace = 8 * time.Second
)

var errGivenUp = errors.New("no answer by the end of the run")

// operation is one kind of call that a client makes at a fixed rate, and how the calls went.
type operation struct {
	kind string
	call func(ctx context.Context, serial int) error
	// lags marks a call that may take over a second on a healthy cluster.
	lags bool

	faultAt time.Time
	calls   []workload.Operation
}

func (s *seat) addOperation(kind string, call func(context.Context, int) error) {
	s.operations = append(s.operations, &operation{kind: kind, call: call})
}

// repeat does not wait for one call to start the next, so that a stall hides none of its victims.
func (o *operation) repeat(ctx context.Context, faultAt time.Time, length time.Duration) {
	// Not a deadline, which client-go would send with its requests.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(time.Until(faultAt.Add(length+grace)), cancel).Stop()
	o.faultAt, o.calls = faultAt, make([]workload.Operation, (leadIn+length)/arrivalGap)
	first := faultAt.Add(rand.N(arrivalGap) - leadIn) // The clients must not all call at once.
	var open sync.WaitGroup
	defer open.Wait()
	for serial := range o.calls {
		began := first.Add(time.Duration(serial) * arrivalGap)
		if wait.Sleep(ctx, time.Until(began)) != nil {
			return
		}
		open.Go(func() {
			err := o.call(ctx, serial)
			if err != nil && ctx.Err() != nil && !isFatal(err) {
				err = errGivenUp
			}
			o.calls[serial] = workload.Operation{Began: began, Took: time.Since(began), Err: err}
		})
	}
}

// record returns how many calls failed.
func (o *operation) record(figures *report.Report, row, path string) int {
	add := func(metric string, value float64, isLowerBound bool) {
		figures.Figures = append(figures.Figures, report.Figure{Case: row, Path: path, Metric: metric, Value: value, LowerBound: isLowerBound})
	}
	summary := workload.Summarise(o.calls, "", "", o.faultAt)
	add("failed", float64(summary.Failed), false)
	add("worst_ms", float64(summary.Worst.Milliseconds()), o.firstError(func(err error) bool { return err == errGivenUp }) != nil)
	if !o.lags {
		add("over_1s", float64(summary.Suffered), false)
		// Calls reach each region in turn, so one that suffered in the last round may not be the last.
		add("clear_s", summary.ClearAfter.Seconds(), summary.ClearAfter > faultLength-loadRegions*arrivalGap)
	}
	return summary.Failed
}

func (o *operation) firstError(matches func(error) bool) error {
	for _, call := range o.calls {
		if call.Err != nil && matches(call.Err) {
			return call.Err
		}
	}
	return nil
}
