package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tikv/client-go/v2/rawkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
)

const (
	callers    = 32
	writeShare = 0.1
)

// workload is what each caller of a client does.
type workload struct {
	regions int
	// The pause keeps the machine from being the limit, where one client's stall would speed up
	// the other.
	pause time.Duration
}

func (w workload) describe() {
	fmt.Printf("The sidecar and both clients (unmodified client-go) are real. Each client has %d callers,\n", callers)
	fmt.Printf("which read or write a raw key in a random region and then pause for %v.\n", w.pause)
}

// tally is what a client has done in some time.
type tally struct {
	done, failed int
	worst        time.Duration
}

func (t *tally) add(other tally) {
	t.done += other.done
	t.failed += other.failed
	t.worst = max(t.worst, other.worst)
}

// load is one client with its callers.
type load struct {
	workload
	client  *rawkv.Client
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	tally     tally
	busySince [callers]time.Time // Zero while that caller pauses.
}

// startLoad writes every region once, which fills the client's cache, and starts the callers.
func startLoad(ctx context.Context, w workload, pdAddrs []string) (*load, error) {
	client, err := clients.NewRaw(pdAddrs)
	if err != nil {
		return nil, err
	}
	l := &load{workload: w, client: client}
	ctx, l.cancel = context.WithCancel(ctx)
	for region := range w.regions {
		if err := client.Put(ctx, cluster.Key(region, "demo"), []byte("value")); err != nil {
			l.stop()
			return nil, err
		}
	}
	for caller := range callers {
		l.running.Go(func() {
			for ctx.Err() == nil {
				l.operate(ctx, caller)
				time.Sleep(w.pause)
			}
		})
	}
	return l, nil
}

func (l *load) operate(ctx context.Context, caller int) {
	start := time.Now()
	l.mu.Lock()
	l.busySince[caller] = start
	l.mu.Unlock()

	var err error
	if key := cluster.Key(rand.IntN(l.regions), "demo"); rand.Float64() < writeShare {
		err = l.client.Put(ctx, key, []byte("value"))
	} else {
		_, err = l.client.Get(ctx, key)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.busySince[caller] = time.Time{}
	if err != nil {
		l.tally.add(tally{failed: 1, worst: time.Since(start)})
	} else {
		l.tally.add(tally{done: 1, worst: time.Since(start)})
	}
}

// takeTally returns the tally since the last call. Operations that are still waiting count towards
// the worst latency, or a client that is wholly stuck would show none.
func (l *load) takeTally() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.tally
	l.tally = tally{}
	for _, start := range l.busySince {
		if !start.IsZero() {
			taken.worst = max(taken.worst, time.Since(start))
		}
	}
	return taken
}

func (l *load) stop() {
	l.cancel()
	l.running.Wait()
	l.client.Close()
}
