package clients

import (
	"context"
	"fmt"
	"sync"
	"time"

	"tikv-sidecar/tests/harness/wait"
)

const (
	// The load keeps clear of the regions that the scripts scan. Its first is led by the ill store.
	firstLoadRegion = 15
	loadRegions     = 12
)

// entries is a workload of values that are written once each, and known by a serial number. Entry n
// belongs in region n%loadRegions of the load.
type entries struct {
	put func(ctx context.Context, serial int) error
	// check returns an errWrongAnswer if the entry is missing or has another value.
	check func(ctx context.Context, serial int) error

	mu           sync.Mutex
	acknowledged []int
	newest       [loadRegions]int
}

// addEntries fills each region, and adds writes, reads and an audit to the seat.
func (s *seat) addEntries(ctx context.Context, kind string, e *entries) error {
	for serial := range loadRegions {
		if err := persist(ctx, e.write, serial); err != nil {
			return err
		}
	}
	s.addOperation(kind+"-read", e.readNewest)
	s.addOperation(kind+"-write", func(ctx context.Context, serial int) error {
		return e.write(ctx, loadRegions+serial)
	})
	s.audits = append(s.audits, e.audit)
	return nil
}

func (s *seat) entryKey(kind string, serial int) string {
	return key(firstLoadRegion+serial%loadRegions, s.entryValue(kind, serial))
}

func (s *seat) entryValue(kind string, serial int) string {
	return fmt.Sprintf("%s-%s-%d", s, kind, serial)
}

func (e *entries) write(ctx context.Context, serial int) error {
	if err := e.put(ctx, serial); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.acknowledged = append(e.acknowledged, serial)
	e.newest[serial%loadRegions] = serial
	return nil
}

// readNewest reads the entry that a stale replica is the likeliest to lack.
func (e *entries) readNewest(ctx context.Context, turn int) error {
	e.mu.Lock()
	serial := e.newest[turn%loadRegions]
	e.mu.Unlock()
	return e.check(ctx, serial)
}

func (e *entries) audit(ctx context.Context) error {
	for _, serial := range e.acknowledged {
		if err := persist(ctx, e.check, serial); err != nil {
			return fmt.Errorf("audit: %w", err)
		}
	}
	return nil
}

// persist repeats a call until it succeeds or can never do so.
func persist(ctx context.Context, call func(context.Context, int) error, serial int) error {
	for {
		err := call(ctx, serial)
		if err == nil || isFatal(err) || wait.Sleep(ctx, time.Second/4) != nil {
			return err
		}
	}
}
