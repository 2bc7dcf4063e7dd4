// Package restart holds the tests of upgrades, drains, reloads and mode switches, and the steady
// load that they share with the drills.
package restart

import (
	"context"
	"fmt"
	"sync"
	"time"

	tikverr "github.com/tikv/client-go/v2/error"
	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/cluster"
)

const (
	operationPause  = 5 * time.Millisecond
	keptProblems    = 5
	kinds, rawKinds = 4, 2 // Of callers. The raw ones come first.
)

// Tally is what became of a load's operations.
type Tally struct {
	Done         int
	Failed       int // Those that returned an error or a wrong value.
	Undetermined int // The commits among the failed.
	Repeated     int // Raw writes that a store ran more than once.
	Longest      time.Duration
	Problems     []string // The first few failures and repeats.
}

// Load is unmodified client-go at work: raw puts, compare-and-swap counters, and transactions with
// two-phase and async commit. No two callers share a key, so nothing excuses a failure.
type Load struct {
	cluster *cluster.Cluster
	raw     *rawkv.Client
	txn     *txnkv.Client
	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	tally Tally
	// lastGoodStart holds, for each caller, when its latest successful operation began.
	lastGoodStart []time.Time
}

// StartLoad gives each of the first so many regions one caller of each kind. The end of the context
// fails the operations in flight.
func StartLoad(ctx context.Context, c *cluster.Cluster, raw *rawkv.Client, txn *txnkv.Client, regions int) *Load {
	l := &Load{cluster: c, raw: raw, txn: txn}
	var operations []operation
	for region := range regions {
		pair := [2]int{region, (region + 1) % regions}
		operations = append(operations, l.puts(region), l.counter(region), l.transactions(pair, false), l.transactions(pair, true))
	}
	l.lastGoodStart = make([]time.Time, len(operations))
	untilStopped, stop := context.WithCancel(ctx)
	l.stop = stop
	for caller, operate := range operations {
		l.running.Go(func() {
			for round := 0; untilStopped.Err() == nil; round++ {
				start := time.Now()
				l.record(caller, start, operate(ctx, round))
				time.Sleep(operationPause)
			}
		})
	}
	return l
}

// WaitProgress waits until every caller has begun an operation after a moment, and succeeded in it.
func (l *Load) WaitProgress(ctx context.Context, since time.Time) error {
	return l.waitFor(ctx, since, kinds)
}

// WaitRawProgress is WaitProgress for the callers that need no timestamps.
func (l *Load) WaitRawProgress(ctx context.Context, since time.Time) error {
	return l.waitFor(ctx, since, rawKinds)
}

func (l *Load) waitFor(ctx context.Context, since time.Time, firstKinds int) error {
	for {
		behind, problems := l.callersBehind(since, firstKinds)
		if behind == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%d callers made no progress: %w; problems: %q", behind, ctx.Err(), problems)
		case <-time.After(operationPause):
		}
	}
}

// Stop lets the operations in flight finish.
func (l *Load) Stop() Tally {
	l.stop()
	l.running.Wait()
	return l.tally
}

func (l *Load) callersBehind(since time.Time, firstKinds int) (behind int, problems []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for caller, start := range l.lastGoodStart {
		if caller%kinds < firstKinds && start.Before(since) {
			behind++
		}
	}
	return behind, l.tally.Problems
}

func (l *Load) record(caller int, start time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Longest = max(l.tally.Longest, time.Since(start))
	if _, repeated := err.(repeatedWrite); repeated {
		l.tally.Repeated++
	} else if err != nil {
		l.tally.Failed++
	} else {
		l.tally.Done++
		l.lastGoodStart[caller] = start
	}
	if tikverr.IsErrorUndetermined(err) {
		l.tally.Undetermined++
	}
	if err != nil && len(l.tally.Problems) < keptProblems {
		l.tally.Problems = append(l.tally.Problems, err.Error())
	}
}
