package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tikv-sidecar/tests/cluster"
)

// ClusterConfig is the cluster that Simulated needs. Its elections are short, to fit many into a run.
var ClusterConfig = cluster.Config{
	Stores: 5, Regions: 20, ElectionTimeout: 150 * time.Millisecond, CampaignTime: 50 * time.Millisecond,
}

// Simulated gives a run every fault that the simulator has.
func Simulated(c *cluster.Cluster) Cluster { return simulated{c} }

type simulated struct{ *cluster.Cluster }

func (simulated) pace() pace {
	return pace{
		rawReadShare: 0.5,
		regions:      ClusterConfig.Regions, callerPause: 2 * time.Millisecond, impatientTimeout: 50 * time.Millisecond,
		faultPause: 1500 * time.Millisecond, shortFault: 500 * time.Millisecond, longFault: 2500 * time.Millisecond,
	}
}

// No two lanes touch the same server, so up to two stores are ill while PD or the sidecar is away.
func (c simulated) faultLanes(context.Context) ([faultLanes][]fault, error) {
	return [...][]fault{c.storeFaults(1, 3, 5), c.storeFaults(2, 4), c.otherFaults()}, nil
}

func (c simulated) storeFaults(storeIDs ...uint64) []fault {
	onStore := func(strike func(*cluster.Store, *rand.Rand)) fault {
		return func(random *rand.Rand, last func()) error {
			store := c.Store(pick(random, storeIDs))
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
				c.TransferLeader(region.Meta.Id, store.ID) // It fails if the replica has moved.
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
		// Its followers are ahead, and then its pool frees: a read at one of them could be taken back.
		onStore(func(store *cluster.Store, random *rand.Rand) {
			store.SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy, ApplyLag: lag})
			time.Sleep(upTo(random, time.Second))
			store.SetFaults(cluster.Faults{ApplyLag: lag})
		}),
		set(cluster.Faults{ReadPool: cluster.ReadsHang, WritesHang: true}),
		set(cluster.Faults{Silent: true}),
		set(cluster.Faults{LinkCut: true}),
		// For long enough to start a detour.
		onStore(func(store *cluster.Store, _ *rand.Rand) {
			store.SetFaults(cluster.Faults{LinkCut: true})
			time.Sleep(2 * time.Second)
		}),
		set(cluster.Faults{Delay: 10 * lag}),
		// Late reads are hedged at followers that are ahead.
		set(cluster.Faults{SlowReadShare: 0.3, SlowReadTime: 10 * lag, ApplyLag: lag}),
		set(cluster.Faults{ApplyLag: 10 * lag}),
		onStore(func(store *cluster.Store, _ *rand.Rand) { store.Stop() }),
		func(random *rand.Rand, _ func()) error { return c.Store(pick(random, storeIDs)).Restart() },
		onStore(func(store *cluster.Store, random *rand.Rand) {
			store.LoseNextReply(pick(random, []string{"Prewrite", "Commit", "RawPut", "RawCompareAndSwap"}))
		}),
	}
}

func (c simulated) otherFaults() []fault {
	return []fault{c.moveLeaders, c.moveLeaders, c.split, c.split,
		func(_ *rand.Rand, last func()) error { return restartPD(last, c.PDLeader()) },
		func(_ *rand.Rand, last func()) error { return restartPD(last, c.PDMembers()...) },
		func(random *rand.Rand, _ func()) error {
			c.SetHeartbeatDelay(upTo(random, time.Second))
			return c.moveLeaders(random, nil)
		},
	}
}

func (c simulated) moveLeaders(random *rand.Rand, _ func()) error {
	for range ClusterConfig.Regions / 4 {
		region := c.RegionOf(cluster.Key(random.IntN(ClusterConfig.Regions), ""))
		c.TransferLeader(region.Meta.Id, pick(random, region.Meta.Peers).StoreId) // A dead store declines.
	}
	return nil
}

// split tries other regions until one has a living leader.
func (c simulated) split(random *rand.Rand, _ func()) error {
	name := fmt.Sprint(random.Uint32())
	splits := func(region int) bool { return c.Split(cluster.Key(region, name)) == nil }
	if !slices.ContainsFunc(random.Perm(ClusterConfig.Regions), splits) {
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
