package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
)

const (
	realRegions = 9
	// A step of a fault can meet the fault of another lane, such as a PD without a leader.
	stepTimeout  = 20 * time.Second
	stepPatience = 3 * time.Minute
	maxStarts    = 3
)

// The coprocessor's pool is not among them, since the workloads do not use it.
var realStoreFaults = []testbed.Fault{
	testbed.Killed, testbed.Frozen, testbed.RaftStalled, testbed.ReadPoolHung,
	testbed.WritesThrottled, testbed.ReadsSlow, testbed.DiskSlow, testbed.ApplyHung,
}

// RealOptions describe the cluster that Real needs.
func RealOptions(binaries string) testbed.Options {
	return testbed.Options{Binaries: binaries, Regions: realRegions, QuickElections: true}
}

// Real gives a run the faults that can be done to real servers.
func Real(c *testbed.Cluster) Cluster { return realCluster{c} }

// LeftOut gives the reason for each fault that the cluster cannot have.
func LeftOut(c *testbed.Cluster) (reasons []error) {
	for _, kind := range realStoreFaults {
		if err := c.Supports(kind); err != nil {
			reasons = append(reasons, fmt.Errorf("%s: %w", kind, err))
		}
	}
	if err := c.Link.Usable(); err != nil {
		reasons = append(reasons, fmt.Errorf("the faults of the link: %w", err))
	}
	return reasons
}

type realCluster struct{ *testbed.Cluster }

func (realCluster) pace() pace {
	return pace{
		regions: realRegions, callerPause: 40 * time.Millisecond, impatientTimeout: 200 * time.Millisecond,
		rawReadShare: 0.8, bankPause: 500 * time.Millisecond,
		faultPause: 12 * time.Second, shortFault: 5 * time.Second, longFault: 12 * time.Second,
	}
}

// With three replicas one store is ill at a time, while any link may be bad and PD or the sidecar away.
func (c realCluster) faultLanes(ctx context.Context) (lanes [faultLanes][]fault, err error) {
	client, err := clients.NewTxn(c.PDAddrs())
	if err != nil {
		return lanes, err
	}
	context.AfterFunc(ctx, func() { client.Close() })
	p := placement{c.Cluster, client}
	moveLeaders := func(random *rand.Rand, _ func()) error { return p.moveLeaders(ctx, random) }
	split := func(random *rand.Rand, _ func()) error { return p.split(ctx, random) }
	killPD := func(_ *rand.Rand, last func()) error { return c.killPDLeader(ctx, last) }
	return [...][]fault{
		c.storeFaults(ctx, p),
		append(c.linkFaults(), moveLeaders),
		{moveLeaders, moveLeaders, split, split, killPD},
	}, nil
}

func (c realCluster) storeFaults(ctx context.Context, p placement) (deck []fault) {
	for _, kind := range realStoreFaults {
		if c.Supports(kind) != nil {
			continue
		}
		deck = append(deck, func(random *rand.Rand, last func()) error {
			store, evicted := randomStore(random), random.IntN(2) == 0
			if err := c.Strike(store, kind); err != nil {
				return fmt.Errorf("make store %d %s: %w", store, kind, err)
			}
			last()
			if evicted {
				if err := persist(ctx, "evict a store", func(ctx context.Context) error { return c.Evict(ctx, store) }); err != nil {
					return err
				}
				last()
			}
			if err := c.heal(ctx, store, kind); err != nil {
				return fmt.Errorf("heal store %d, which was %s: %w", store, kind, err)
			}
			if evicted {
				if err := c.readmit(ctx, store); err != nil {
					return err
				}
			}
			p.returnLeaders(ctx, store)
			return nil
		})
	}
	return deck
}

// heal starts a killed store again if need be, as its supervisor would: TiKV exits if it starts while
// PD has no leader.
func (c realCluster) heal(ctx context.Context, store int, kind testbed.Fault) error {
	for starts := 1; ; starts++ {
		err := c.Heal(ctx, store)
		if err == nil || kind != testbed.Killed || starts == maxStarts || ctx.Err() != nil {
			return err
		}
	}
}

func (c realCluster) readmit(ctx context.Context, store int) error {
	return persist(ctx, "readmit a store", func(ctx context.Context) error {
		err := c.Readmit(ctx, store)
		if err != nil {
			c.Evict(ctx, store) // Only the answer may have been lost, and PD refuses to readmit twice.
		}
		return err
	})
}

func (c realCluster) linkFaults() []fault {
	if c.Link.Usable() != nil {
		return nil
	}
	set := func(condition network.Condition) fault {
		return func(random *rand.Rand, last func()) error {
			addr := c.StoreAddr(randomStore(random))
			c.Link.Set(addr, condition)
			last()
			c.Link.Set(addr, network.Condition{})
			return nil
		}
	}
	forget := func(random *rand.Rand, last func()) error {
		c.Link.Forget(c.StoreAddr(randomStore(random)))
		last()
		return nil
	}
	return []fault{set(network.Cut), set(network.Condition{Loss: 0.15}), set(network.Condition{Delay: 150 * time.Millisecond}), forget}
}

func (c realCluster) killPDLeader(ctx context.Context, last func()) error {
	var leader int
	err := persist(ctx, "find PD's leader", func(ctx context.Context) (err error) {
		leader, err = c.PDLeader(ctx)
		return err
	})
	if err != nil {
		return err
	}
	c.KillPD(leader)
	last()
	return c.RestartPD(ctx, leader)
}

func randomStore(random *rand.Rand) int { return 1 + random.IntN(testbed.Stores) }

// persist repeats a step until it succeeds.
func persist(ctx context.Context, what string, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, stepTimeout)
		err := step(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if ended := wait.Sleep(ctx, 200*time.Millisecond); ended != nil {
			return fmt.Errorf("%s: %w", what, errors.Join(err, ended))
		}
	}
}
