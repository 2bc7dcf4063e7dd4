// Package history runs unmodified client-go under random faults, records what it was told, and
// checks that against what a correct store may say. docs/contributors/testing.md describes the checks.
package history

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tikv/client-go/v2/tikv"
	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

// Cluster is the servers of a run, with their faults. Simulated and Real make one.
type Cluster interface {
	PDAddrs() []string
	pace() pace
	// faultLanes returns decks of faults that run beside each other, and work until the context ends.
	faultLanes(context.Context) ([faultLanes][]fault, error)
}

// pace fits a run to the speed of its cluster.
type pace struct {
	regions int // There is a raw key and a bank in use for each.
	// callerPause leaves the machine some room for the faults and the sidecar's probes.
	callerPause time.Duration
	// A write costs real servers many times what a read does, so their run has fewer.
	rawReadShare float64
	bankPause    time.Duration // After callerPause.
	// Some callers abandon a request that is held or stuck, and go on to write something newer.
	impatientTimeout time.Duration
	// These are upper limits. Most faults are short, and end while the sidecar is still making up
	// its mind. The long ones outlast its slowest verdict.
	faultPause, shortFault, longFault time.Duration
}

// Options describe a run.
type Options struct {
	Cluster Cluster
	Sidecar *harness.Sidecar // Nil connects the clients directly.
	// Seed fixes each caller's choices and the order of the faults, but not how they interleave.
	Seed uint64
	// Until is polled, and ends the run.
	Until func(Progress) bool

	NoFaults bool
	// Relay, if set, is put between each client and its connections to the stores.
	Relay func(tikv.Client) tikv.Client
}

// Progress counts what a run has done.
type Progress struct {
	Operations int // Raw calls, transfers, audits, and writes and pairs of reads of a counter that succeeded.
	FailedOps  int
	Commits    int // The transfers among the operations.
	InDoubt    int // Raw write attempts and commits whose outcome the client did not learn.
	Faults     int
	// Suspect is set once there is a violation that needs no check of the whole history.
	Suspect bool
	// EveryFault is set once each kind of fault has struck.
	EveryFault bool
}

// Actions are the interventions that a run counts.
var Actions = [...]string{"hint", "follower_read", "hedge", "detour", "move_leader"}

// Result is a finished run.
type Result struct {
	Progress
	Violations []string
	// Interventions shows, by action, that the sidecar steered what was checked.
	Interventions map[string]int
}

// run is what the workloads and the faults share.
type run struct {
	Options
	pace
	operations, failedOps, commits, inDoubt, faults atomic.Int64
	interventions                                   [len(Actions)]atomic.Int64
	lanesThroughTheirDeck                           atomic.Int64

	mu         sync.Mutex
	violations []string
}

// Run drives the workloads until Options.Until is met, heals the cluster and checks the history.
// An error means that the run or the check could not be completed.
func Run(ctx context.Context, options Options) (Result, error) {
	r := &run{Options: options, pace: options.Cluster.pace()}
	registers, err := newRegisters(r)
	if err != nil {
		return Result{}, err
	}
	defer registers.close()
	banks, err := newBanks(r)
	if err != nil {
		return Result{}, err
	}
	defer banks.close()
	counters, err := newCounters(r, banks.client)
	if err != nil {
		return Result{}, err
	}
	defer counters.close()

	if err := r.drive(ctx, registers.callers(), banks.callers(), counters.callers()); err != nil {
		return Result{}, err
	}
	err = errors.Join(banks.settle(ctx), registers.check(), r.countInterventions())
	interventions := map[string]int{}
	for i, action := range Actions {
		interventions[action] = int(r.interventions[i].Load())
	}
	return Result{r.progress(), r.violations, interventions}, err
}

// caller does one operation each time that it is called.
type caller func(context.Context, *rand.Rand) error

// drive returns with every fault healed and every operation ended.
func (r *run) drive(ctx context.Context, workloads ...[]caller) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	lanes, err := r.dealFaults(ctx)
	if err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(running)
	defer stop()
	seeds := rand.New(rand.NewPCG(r.Seed, 0))
	newRandom := func() *rand.Rand { return rand.New(rand.NewPCG(r.Seed, seeds.Uint64())) }
	for _, callers := range workloads {
		for _, operate := range callers {
			random := newRandom()
			group.Go(func() error {
				for wait.Sleep(running, r.callerPause) == nil {
					if operate(ctx, random) == nil {
						r.operations.Add(1)
					} else {
						r.failedOps.Add(1)
					}
				}
				return nil
			})
		}
	}
	if !r.NoFaults {
		for _, lane := range lanes {
			random := newRandom()
			group.Go(func() error { return r.inflict(running, lane, random) })
		}
	}
	for wait.Sleep(running, 10*time.Millisecond) == nil && !r.Until(r.progress()) {
	}
	stop()
	return cmp.Or(group.Wait(), ctx.Err())
}

func (r *run) progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Progress{
		Suspect:    len(r.violations) > 0,
		Operations: int(r.operations.Load()), FailedOps: int(r.failedOps.Load()), Commits: int(r.commits.Load()),
		InDoubt: int(r.inDoubt.Load()), Faults: int(r.faults.Load()), EveryFault: r.lanesThroughTheirDeck.Load() == faultLanes,
	}
}

func (r *run) violate(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, what)
}

func (r *run) pdAddrs() []string {
	if r.Sidecar != nil {
		return []string{r.Sidecar.Addr}
	}
	return r.Cluster.PDAddrs()
}

func (r *run) behindRelay(connections tikv.Client) tikv.Client {
	if r.Relay == nil {
		return connections
	}
	return r.Relay(connections)
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
