package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
)

const (
	faultLanes   = 3
	longestPause = 1500 * time.Millisecond
	// Most faults end while the sidecar is still making up its mind. The long ones outlast its
	// slowest verdict.
	longestShortFault = 500 * time.Millisecond
	longestLongFault  = 2500 * time.Millisecond
	longFaultOneIn    = 4
)

// fault strikes, calls last to let time pass, and heals.
type fault func(random *rand.Rand, last func()) error

// faultLanes returns decks of faults that run beside each other. No two touch the same server, so
// up to two stores are ill while PD or the sidecar is away.
func (r *run) faultLanes() [faultLanes][]fault {
	return [...][]fault{r.storeFaults(1, 3, 5), r.storeFaults(2, 4), r.otherFaults()}
}

// inflict deals a lane's faults, shuffled anew for each round, until the context ends.
func (r *run) inflict(ctx context.Context, deck []fault, random *rand.Rand) error {
	last := func() {
		limit := longestShortFault
		if random.IntN(longFaultOneIn) == 0 {
			limit = longestLongFault
		}
		wait.Sleep(ctx, upTo(random, limit))
	}
	for round := 0; ; round++ {
		for _, card := range random.Perm(len(deck)) {
			if wait.Sleep(ctx, upTo(random, longestPause)) != nil {
				return nil
			}
			if err := deck[card](random, last); err != nil {
				return err
			}
			r.faults.Add(1)
		}
		if round == 0 {
			r.lanesThroughTheirDeck.Add(1)
		}
	}
}

func (r *run) storeFaults(storeIDs ...uint64) []fault {
	onStore := func(strike func(*cluster.Store, *rand.Rand)) fault {
		return func(random *rand.Rand, last func()) error {
			store := r.Cluster.Store(pick(random, storeIDs))
			led := store.LedRegions()
			strike(store, random)
			last()
			if random.IntN(2) == 0 {
				store.MoveLeaders()
				last()
			}
			if err := store.Heal(); err != nil {
				return err
			}
			// As PD would. It is also what turns an old hint into a wrong one.
			for _, region := range led {
				r.Cluster.TransferLeader(region.Meta.Id, store.ID) // It fails if the replica has moved.
			}
			return nil
		}
	}
	set := func(faults cluster.Faults) fault {
		return onStore(func(store *cluster.Store, _ *rand.Rand) { store.SetFaults(faults) })
	}
	const lag = 30 * time.Millisecond
	return []fault{
		set(cluster.Faults{ReadPool: cluster.ReadsBusy}),
		// With its followers ahead, a raw read that is sent to one would go back in time.
		set(cluster.Faults{ReadPool: cluster.ReadsBusy, ApplyLag: lag}),
		set(cluster.Faults{ReadPool: cluster.ReadsHang, WritesHang: true}),
		set(cluster.Faults{Silent: true}),
		set(cluster.Faults{LinkCut: true}),
		set(cluster.Faults{Delay: 10 * lag}),
		onStore(func(store *cluster.Store, _ *rand.Rand) { store.Stop() }),
		func(random *rand.Rand, _ func()) error { return r.Cluster.Store(pick(random, storeIDs)).Restart() },
		onStore(func(store *cluster.Store, random *rand.Rand) {
			store.LoseNextReply(pick(random, []string{"Prewrite", "Commit", "RawPut", "RawCompareAndSwap"}))
		}),
	}
}

func (r *run) otherFaults() []fault {
	c := r.Cluster
	deck := []fault{r.moveLeaders, r.moveLeaders, r.split, r.split,
		func(_ *rand.Rand, last func()) error { return restartPD(last, c.PDLeader()) },
		func(_ *rand.Rand, last func()) error { return restartPD(last, c.PDMembers()...) },
		func(random *rand.Rand, _ func()) error {
			c.SetHeartbeatDelay(upTo(random, time.Second))
			return r.moveLeaders(random, nil)
		},
	}
	if r.Sidecar != nil {
		deck = append(deck, r.killSidecar)
	}
	return deck
}

func (r *run) moveLeaders(random *rand.Rand, _ func()) error {
	for range regions / 4 {
		region := r.Cluster.RegionOf(cluster.Key(random.IntN(regions), ""))
		r.Cluster.TransferLeader(region.Meta.Id, pick(random, region.Meta.Peers).StoreId) // A dead store declines.
	}
	return nil
}

// split tries other regions until one has a living leader.
func (r *run) split(random *rand.Rand, _ func()) error {
	name := fmt.Sprint(random.Uint32())
	if !slices.ContainsFunc(random.Perm(regions), func(region int) bool { return r.Cluster.Split(cluster.Key(region, name)) == nil }) {
		return errors.New("no region could be split")
	}
	return nil
}

func restartPD(last func(), members ...*cluster.PDMember) (err error) {
	for _, member := range members {
		member.Stop()
	}
	last()
	for _, member := range members {
		err = errors.Join(err, member.Start())
	}
	return err
}

func (r *run) killSidecar(*rand.Rand, func()) error {
	// Otherwise the kill would hide a crash.
	if err := r.Sidecar.WaitAlive(); err != nil {
		return err
	}
	r.Sidecar.Kill()
	if err := r.Sidecar.Relaunch(); err != nil {
		return err
	}
	return r.Sidecar.WaitAlive()
}
