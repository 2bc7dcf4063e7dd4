// Package history runs unmodified client-go under random faults, records what it was told, and
// checks that against what a correct store may say. docs/drills.md describes the checks.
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

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

const regions = 20

// ClusterConfig is the cluster that Run needs. Its elections are short, to fit many into a run.
var ClusterConfig = cluster.Config{
	Stores: 5, Regions: regions, ElectionTimeout: 150 * time.Millisecond, CampaignTime: 50 * time.Millisecond,
}

// Options describe a run.
type Options struct {
	Cluster *cluster.Cluster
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
	Operations int // Raw calls, transfers and audits that succeeded.
	FailedOps  int
	Commits    int // The transfers among the operations.
	InDoubt    int // Raw write attempts and commits whose outcome the client did not learn.
	Faults     int
	// EveryFault is set once each kind of fault has struck.
	EveryFault bool
}

// Result is a finished run.
type Result struct {
	Progress
	Violations []string
}

// run is what the workloads and the faults share.
type run struct {
	Options
	operations, failedOps, commits, inDoubt, faults atomic.Int64
	lanesThroughTheirDeck                           atomic.Int64

	mu         sync.Mutex
	violations []string
}

// Run drives both workloads until Options.Until is met, heals the cluster and checks the history.
// An error means that the run or the check could not be completed.
func Run(ctx context.Context, options Options) (Result, error) {
	r := &run{Options: options}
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

	if err := r.drive(ctx, registers.callers(), banks.callers()); err != nil {
		return Result{}, err
	}
	err = errors.Join(banks.settle(ctx), registers.check())
	return Result{r.progress(), r.violations}, err
}

// caller does one operation each time that it is called.
type caller func(context.Context, *rand.Rand) error

// callerPause leaves the machine some room for the faults and the sidecar's probes.
const callerPause = 2 * time.Millisecond

// drive returns with every fault healed and every operation ended.
func (r *run) drive(ctx context.Context, workloads ...[]caller) error {
	group, running := errgroup.WithContext(ctx)
	running, stop := context.WithCancel(running)
	defer stop()
	seeds := rand.New(rand.NewPCG(r.Seed, 0))
	newRandom := func() *rand.Rand { return rand.New(rand.NewPCG(r.Seed, seeds.Uint64())) }
	for _, callers := range workloads {
		for _, operate := range callers {
			random := newRandom()
			group.Go(func() error {
				for wait.Sleep(running, callerPause) == nil {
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
		for _, lane := range r.faultLanes() {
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
	return Progress{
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
