package cdc

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tikv/client-go/v2/tikv"

	"tikv-sidecar/tests/harness/wait"
)

// Change is one committed value.
type Change struct {
	Key, Value string // A deletion has no value.
	CommitTS   uint64
}

// Counts is what a client has met since it started.
type Counts struct {
	FailedOpens   int // Streams that could not be opened, after all the tries that the model makes.
	BrokenStreams int
	RegionErrors  int
	// Repeats are changes that came again after a new subscription, which TiCDC allows.
	Repeats int
}

// span is a key range inside one region. One goroutine at a time owns it and passes it on, which
// stands for TiCDC's range lock.
type span struct {
	start, end []byte
	region     atomic.Pointer[tikv.RegionVerID]
	resolvedTS atomic.Uint64
}

// ledger is what a client has received.
type ledger struct {
	mu         sync.Mutex
	spans      []*span // It only grows.
	changes    map[Change]*subscription
	counts     Counts
	violations []string
}

func (l *ledger) newSpan(start, end []byte, resolvedTS uint64) *span {
	s := &span{start: start, end: end}
	s.resolvedTS.Store(resolvedTS)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spans = append(l.spans, s)
	return s
}

func (l *ledger) allSpans() []*span {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spans
}

// CountBehind returns how many regions have not resolved past a timestamp.
func (l *ledger) CountBehind(ts uint64) (behind int) {
	for _, s := range l.allSpans() {
		if s.resolvedTS.Load() <= ts {
			behind++
		}
	}
	return behind
}

// WaitResolved waits until the table's resolved timestamp, the lowest of its regions', is past ts.
func (l *ledger) WaitResolved(ctx context.Context, ts uint64) error {
	for passed := 0; passed < len(l.allSpans()); {
		if l.allSpans()[passed].resolvedTS.Load() > ts {
			passed++
			continue
		}
		if wait.Sleep(ctx, pollInterval) != nil {
			return fmt.Errorf("%d regions are behind, after %+v and the violations %q: %w",
				l.CountBehind(ts), l.Counts(), l.Violations(), ctx.Err())
		}
	}
	return nil
}

// Counts returns the counts so far.
func (l *ledger) Counts() (counts Counts) {
	l.count(func(n *Counts) { counts = *n })
	return counts
}

// Violations describes what would have crashed, stalled or corrupted a real TiCDC.
func (l *ledger) Violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.violations)
}

func (l *ledger) count(update func(*Counts)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	update(&l.counts)
}

func (l *ledger) violate(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violations = append(l.violations, fmt.Sprintf(format, args...))
}

// record reports whether the change is new to the subscription.
func (l *ledger) record(change Change, from *subscription) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changes == nil {
		l.changes = map[Change]*subscription{}
	}
	earlier := l.changes[change]
	if earlier != nil {
		l.counts.Repeats++
	}
	l.changes[change] = from
	return earlier != from
}
