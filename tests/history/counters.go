package history

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	tikverr "github.com/tikv/client-go/v2/error"
	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
)

const writesPerCounter = 100 // The mock storage slows with each version of a key.

// counter is a key whose value only rises.
type counter struct {
	key []byte

	mu      sync.Mutex
	highest int // That any finished operation has shown.
	shownBy string
}

func (c *counter) floor() (int, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.highest, c.shownBy
}

func (c *counter) show(value int, by string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value > c.highest {
		c.highest, c.shownBy = value, by
	}
}

// counters mixes snapshot reads and autocommit point gets on the run's path with point gets of a
// client that is always direct. No read may show less than one that ended before it began.
type counters struct {
	run            *run
	onPath, direct *txnkv.Client
}

func newCounters(r *run, onPath *txnkv.Client) (*counters, error) {
	direct, err := clients.NewTxn(r.Cluster.PDAddrs())
	return &counters{run: r, onPath: onPath, direct: direct}, err
}

func (w *counters) close() { w.direct.Close() }

func (w *counters) callers() (callers []caller) {
	for region := range w.run.regions {
		var current atomic.Pointer[counter]
		current.Store(&counter{key: cluster.Key(region, "counter-0")})
		written := 0
		write := func(ctx context.Context, _ *rand.Rand) error {
			time.Sleep(w.run.bankPause)
			if written++; written%writesPerCounter == 0 {
				current.Store(&counter{key: cluster.Key(region, fmt.Sprint("counter-", written))})
			}
			return w.write(ctx, current.Load(), written)
		}
		read := func(ctx context.Context, random *rand.Rand) error {
			time.Sleep(w.run.bankPause / 5)
			return w.readTwice(ctx, current.Load(), random.IntN(2) == 0)
		}
		callers = append(callers, write, read)
	}
	return callers
}

// write commits in two phases, whose primary lock a point get passes.
func (w *counters) write(ctx context.Context, c *counter, value int) error {
	ctx, cancel := context.WithTimeout(ctx, txnTimeout)
	defer cancel()
	txn, err := beginWithin(ctx, w.onPath)
	if err != nil {
		return err
	}
	if err := txn.Set(c.key, fmt.Append(nil, value)); err != nil {
		return err
	}
	if err := txn.Commit(ctx); err != nil {
		return err
	}
	c.show(value, "a commit")
	return nil
}

func (w *counters) readTwice(ctx context.Context, c *counter, atLatest bool) error {
	patient, cancel := context.WithTimeout(ctx, txnTimeout)
	defer cancel()
	kind := "a snapshot read"
	if atLatest {
		kind = "a point get"
	}
	if err := w.check(c, kind, func() (int, error) {
		if atLatest {
			return readCounter(patient, w.onPath, c, math.MaxUint64)
		}
		ts, err := w.onPath.GetTimestamp(patient)
		if err != nil {
			return 0, err
		}
		return readCounter(patient, w.onPath, c, ts)
	}); err != nil {
		return err
	}
	// It must not sleep through the moment at which a full pool frees.
	impatient, cancel := context.WithTimeout(ctx, w.run.impatientTimeout)
	defer cancel()
	return w.check(c, "a direct point get", func() (int, error) { return readCounter(impatient, w.direct, c, math.MaxUint64) })
}

func (w *counters) check(c *counter, kind string, read func() (int, error)) error {
	floor, shownBy := c.floor()
	value, err := read()
	if err != nil {
		return err
	}
	if value < floor {
		w.run.violate(fmt.Sprintf("%s went back in time: %s showed %d, and then %s %d", c.key, shownBy, floor, kind, value))
	}
	c.show(value, kind)
	return nil
}

func readCounter(ctx context.Context, client *txnkv.Client, c *counter, ts uint64) (int, error) {
	entry, err := client.GetSnapshot(ts).Get(ctx, c.key)
	if tikverr.IsErrNotFound(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(entry.Value))
}
