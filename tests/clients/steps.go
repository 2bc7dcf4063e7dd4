package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	callers = 16
	// retryPause keeps a client that fails at once from spinning.
	retryPause = 10 * time.Millisecond
)

// step is one request, and the values that it must return in any order.
type step struct {
	request string
	want    []string
}

func do(words ...string) step { return step{request: strings.Join(words, " ")} }

func (s step) expect(values ...string) step {
	s.want = values
	return s
}

var errWrongAnswer = errors.New("wrong answer")

// isFatal tells the errors that no retry can make good.
func isFatal(err error) bool { return errors.Is(err, errWrongAnswer) || errors.Is(err, errDriverEnded) }

func (d *driver) take(ctx context.Context, s step) error {
	got, err := d.call(ctx, s.request)
	if err != nil {
		return fmt.Errorf("%.60s: %w", s.request, err)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(s.want))) {
		return fmt.Errorf("%.60s: %w: got %.20q, want %.20q", s.request, errWrongAnswer, got, s.want)
	}
	return nil
}

// awaitClient reads from every store until that works. A JVM that has just started can miss its own
// deadlines.
func (d *driver) awaitClient(ctx context.Context, stores int) error {
	var reads []step
	for region := range stores {
		reads = append(reads, do("raw", "get", key(region, "unused")), do("txn", "get", key(region, "unused")))
	}
	return d.insist(ctx, reads...)
}

// insist repeats each step until it succeeds.
func (d *driver) insist(ctx context.Context, steps ...step) error {
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	open := make(chan struct{})
	close(open)
	if result := d.sweep(ctx, steps, open); result.undone > 0 {
		return errors.Join(result.fatal, result.lastFailure, ctx.Err())
	}
	return nil
}

type sweepResult struct {
	end            time.Time
	undone, failed int
	worst          time.Duration
	lastFailure    error
	fatal          error
}

// sweep shares the steps out among the callers. A step is repeated if it fails, or if it returns
// before open is closed. The sweep stops at a wrong answer, or if the driver ends.
func (d *driver) sweep(ctx context.Context, steps []step, open <-chan struct{}) sweepResult {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queue := make(chan step, len(steps))
	for _, s := range steps {
		queue <- s
	}
	close(queue)

	var mu sync.Mutex
	result := sweepResult{undone: len(steps)}
	try := func(s step) (done bool) {
		start := time.Now()
		err := d.take(ctx, s)
		mu.Lock()
		defer mu.Unlock()
		result.worst = max(result.worst, time.Since(start))
		switch {
		case isFatal(err):
			result.fatal = err
			stop()
		case err != nil && ctx.Err() == nil:
			result.failed++
			result.lastFailure = err
		case err == nil && isClosed(open):
			result.undone--
			return true
		}
		return false
	}
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for s := range queue {
				for ctx.Err() == nil && !try(s) {
					time.Sleep(retryPause)
				}
			}
		})
	}
	running.Wait()
	result.end = time.Now()
	return result
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
