package workload

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	tikverr "github.com/tikv/client-go/v2/error"
	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
)

// Kind is a kind of operation.
type Kind string

// The kinds.
const (
	Snapshot Kind = "snapshot" // A read at a new timestamp.
	Point    Kind = "point"    // An autocommit point get.
	Raw      Kind = "raw"      // A raw read.
	Write    Kind = "write"    // A transaction that commits a new key, in two phases.
)

// Kinds lists them all.
var Kinds = []Kind{Snapshot, Point, Raw, Write}

const (
	// GiveUpAfter is when an operation that client-go has not ended is taken to have failed.
	GiveUpAfter = 40 * time.Second

	setUpCallers = 8
)

// Operation is one call and its end.
type Operation struct {
	Client string
	Kind   Kind
	Region int
	Began  time.Time
	Took   time.Duration
	Err    error
	Wrong  bool // It returned a wrong value, or reported the wrong outcome of a commit.

	key     []byte
	inDoubt bool
}

// Workload is the clients, and what they have been told.
type Workload struct {
	clients []*Client
	// newest has each region's last key whose commit was acknowledged, to any client. The transactional
	// reads go for it, so a stale one finds nothing. No read meets a lock, and no write a conflict.
	newest  []atomic.Pointer[[]byte]
	written atomic.Int64

	mu         sync.Mutex
	operations []Operation
}

// Prepare writes to every region, and fills each client's caches.
func Prepare(ctx context.Context, clients []*Client, regions int) (*Workload, error) {
	w := &Workload{clients: clients, newest: make([]atomic.Pointer[[]byte], regions)}
	var group errgroup.Group
	group.SetLimit(setUpCallers)
	for region := range regions {
		group.Go(func() error {
			if err := clients[0].raw.Put(ctx, rawKey(region), valueOf(rawKey(region))); err != nil {
				return err
			}
			for _, client := range clients {
				for _, kind := range []Kind{Write, Raw} {
					if op := w.perform(ctx, client, kind, region); op.Err != nil || op.Wrong {
						return fmt.Errorf("%s of %s on the healthy cluster: wrong %t, error %v", kind, client.Name, op.Wrong, op.Err)
					}
				}
			}
			return nil
		})
	}
	return w, group.Wait()
}

// Run begins operations until `arriving` ends, and then waits for them. All clients get the same
// operation at the same moment, so that chance treats them alike. Each begins `perSecond` of each kind,
// however many are still open.
func (w *Workload) Run(ctx, arriving context.Context, perSecond int) {
	var open sync.WaitGroup
	defer open.Wait()
	start, period := time.Now(), time.Second/time.Duration(perSecond*len(Kinds))
	for turn := 0; wait.Sleep(arriving, time.Until(start.Add(time.Duration(turn)*period))) == nil; turn++ {
		kind, region := Kinds[turn%len(Kinds)], rand.IntN(len(w.newest))
		for _, index := range rand.Perm(len(w.clients)) {
			open.Go(func() {
				op := w.perform(ctx, w.clients[index], kind, region)
				w.mu.Lock()
				defer w.mu.Unlock()
				w.operations = append(w.operations, op)
			})
		}
	}
}

func (w *Workload) perform(ctx context.Context, client *Client, kind Kind, region int) Operation {
	// Not a deadline, which would travel with the requests.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(GiveUpAfter, cancel).Stop()
	op := Operation{Client: client.Name, Kind: kind, Region: region, Began: time.Now()}
	var value []byte
	switch kind {
	case Snapshot:
		op.key = *w.newest[region].Load()
		value, op.Err = client.getAtNewTimestamp(ctx, op.key)
	case Point:
		op.key = *w.newest[region].Load()
		value, op.Err = client.get(ctx, op.key, latest)
	case Raw:
		op.key = rawKey(region)
		value, op.Err = client.raw.Get(ctx, op.key)
	case Write:
		key := cluster.Key(region, fmt.Sprint("txn-", w.written.Add(1)))
		if op.key, op.Err = key, client.commit(ctx, key, valueOf(key)); op.Err == nil {
			w.newest[region].Store(&key)
		}
		op.inDoubt = op.Err != nil && (tikverr.IsErrorUndetermined(op.Err) || ctx.Err() != nil)
	}
	op.Took = time.Since(op.Began)
	op.Wrong = kind != Write && op.Err == nil && !bytes.Equal(value, valueOf(op.key))
	return op
}

// Audit returns the operations, after reading back every write on the healed cluster: one that was
// acknowledged must be there, and one that was said to have failed must not.
func (w *Workload) Audit(ctx context.Context) ([]Operation, error) {
	var keys [][]byte
	for _, op := range w.operations {
		if op.Kind == Write && !op.inDoubt {
			keys = append(keys, op.key)
		}
	}
	txn := w.clients[0].txn
	timestamp, err := txn.GetTimestamp(ctx)
	if err != nil {
		return nil, err
	}
	found, err := txn.GetSnapshot(timestamp).BatchGet(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("read back the writes: %w", err)
	}
	operations := slices.Clone(w.operations)
	for i, op := range operations {
		if op.Kind == Write && !op.inDoubt {
			var want []byte
			if op.Err == nil {
				want = valueOf(op.key)
			}
			operations[i].Wrong = !bytes.Equal(found[string(op.key)].Value, want)
		}
	}
	return operations, nil
}

func rawKey(region int) []byte { return cluster.Key(region, "raw") }

func valueOf(key []byte) []byte { return append([]byte("value of "), key...) }
