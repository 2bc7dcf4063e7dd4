package e2e

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

var quickElections = cluster.Config{ElectionTimeout: 200 * time.Millisecond}

func TestLeaderIsFoundWithoutPD(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string]func(*env){
		"late": func(e *env) { e.cluster.SetHeartbeatDelay(time.Hour) },
		"away": (*env).stopPD,
	}, func(t *testing.T, hinderPD func(*env)) {
		onBothPaths(t, cluster.Config{Regions: 100}, func(e *env) {
			client, keys := e.warmClient()
			hinderPD(e)
			e.cluster.Store(illStore).SetFaults(halfDead)
			e.cluster.Store(illStore).MoveLeaders()
			if e.sidecar == nil {
				e.requireStuck(client, keys[0])
				return
			}
			e.readBack(client, keys[0])
			e.waitForVerdict("half-dead")
			e.Zero(e.readBack(client, keys[1:]...), "the client slept")
		})
	})
}

func TestHintEndsWhenItsTargetDeniesItThoughPDRepeatsIt(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	regionID, address := e.cluster.RegionOf(illKey).Meta.Id, e.atIllStore(illKey)
	e.NoError(e.cluster.TransferLeader(regionID, followerStore))
	e.makeHalfDead()
	e.requireHint(e.send(wire.Batch, wire.RawGet(address, illKey)), illKey)

	e.cluster.SetHeartbeatDelay(time.Hour)
	e.NoError(e.cluster.TransferLeader(regionID, illStore))
	e.requireHint(e.send(wire.Batch, wire.RawGet(e.cluster.RequestContext(illKey, followerStore), illKey)), illKey)
	for _, transport := range wire.Transports {
		stale, err := e.wire.PD.GetRegionByID(e.ctx, &pdpb.GetRegionByIDRequest{Header: e.wire.Header, RegionId: regionID})
		e.NoError(err)
		e.EqualValues(followerStore, stale.Leader.StoreId)
		e.redial() // Perhaps to the other worker.
		e.requireBusy(e.send(transport, wire.RawGet(address, illKey)))
	}
}

// It runs alone: each of its thousand round trips would queue behind the other tests' goroutines.
func TestLeadersOfManyRegionsAreFetchedInBulk(t *testing.T) {
	e := newSidecarEnv(t, cluster.Config{Regions: 20_000}, "enforce")
	client, keys := e.warmClient()
	before := e.cluster.CountRegionLookups()
	e.cluster.Store(illStore).SetFaults(halfDead)
	e.cluster.Store(illStore).MoveLeaders()
	for few := range slices.Chunk(keys, 4) {
		e.readBack(client, few...)
	}
	atPD, atReplicas := e.cluster.CountRegionLookups()-before, e.sidecarRequests(0, "")
	t.Logf("%d regions took %d lookups at PD and %d at replicas", len(keys), atPD, atReplicas)
	e.Less(atPD, len(keys)/20)
	e.Less(atReplicas, len(keys)/4)
}

func TestRequestForADeadStoreWakesItsHibernatedRegion(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, quickElections, func(e *env) {
			address := e.atIllStore(illKey)
			e.cluster.Hibernate()
			e.cluster.Store(illStore).Stop()
			got := e.send(transport, wire.RawGet(address, illKey))
			if e.sidecar != nil {
				e.requireHint(got, illKey)
				return
			}
			e.Error(got.failure)
		})
	})
}

// A sleeping region holds no election until a follower is asked, which can cost a timeout each.
func TestHibernatedRegionsOfASilentStoreAreAllRead(t *testing.T) {
	t.Parallel()
	config := quickElections
	config.Stores, config.Regions = 3, 3000
	onBothPaths(t, config, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.Hibernate()
		e.cluster.Store(illStore).SetFaults(silent)
		if e.sidecar == nil {
			e.requireStuck(client, keys[0])
			e.Len(e.cluster.Store(illStore).LedRegions(), len(keys))
			return
		}
		e.Zero(e.readBack(client, keys...), "the client slept")
		e.Empty(e.cluster.Store(illStore).LedRegions())
	})
}

// The client's cache still points at the store, since it has not used these regions meanwhile.
func TestIdleRegionsAreReadAfterARollingRestartStopsTheirStore(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Stores: 3, Regions: 3000}, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.Store(illStore).MoveLeaders()
		e.cluster.Store(illStore).Stop()
		if backoffs := e.readBack(client, keys...); e.sidecar != nil {
			e.Zero(backoffs, "the client slept")
		}
	})
}

func TestOldClientScansOnAfterItsStoreIsKilled(t *testing.T) {
	t.Parallel()
	onBothPaths(t, quickElections, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.Store(illStore).Stop()
		found, _, err := client.Scan(e.ctx, cluster.Key(0, ""), nil, 100)
		e.NoError(err)
		e.Equal(keys, found)
	})
}

// A client that caches a region without a leader can fail on every retry.
func TestDeadLeaderIsNotBlankedAndAReadOutlastsTheElection(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{ManualElections: true}, func(e *env) {
		_, keys := e.warmClient()
		e.cluster.Store(illStore).Stop()
		e.waitForVerdict("down")
		region, err := e.wire.PD.GetRegion(e.ctx, &pdpb.GetRegionRequest{Header: e.wire.Header, RegionKey: keys[0]})
		e.NoError(err)
		e.EqualValues(illStore, region.Leader.GetStoreId())
		scan, err := e.wire.PD.ScanRegions(e.ctx, &pdpb.ScanRegionsRequest{Header: e.wire.Header})
		e.NoError(err)
		e.NotEmpty(scan.Regions)
		for i, listed := range scan.Regions {
			e.NotZero(listed.Leader.GetId())
			e.NotZero(scan.Leaders[i].GetId())
		}

		cold := e.rawClient()
		reading := inBackground(func() error { return readOwnName(e.ctx, cold, keys...) })
		e.pause(3 * time.Second)
		e.cluster.Store(illStore).MoveLeaders()
		e.NoError(<-reading)
	})
}

// Both paths run over the same stretch of time, so that their counts compare.
func TestReadersOfADeadLeaderAskPDNoMoreThanDirectly(t *testing.T) {
	t.Parallel()
	config := cluster.Config{Stores: 3, Regions: 3000, ManualElections: true}
	direct, proxied := newDirectEnv(t, config), newSidecarEnv(t, config, "enforce")
	ctx, stop := context.WithCancel(proxied.ctx)
	defer stop()
	start := make(chan struct{})
	countLookups := func(e *env) <-chan int {
		client, keys := e.warmClient()
		return inBackground(func() int {
			<-start
			before := e.cluster.CountRegionLookups()
			e.cluster.Store(illStore).Stop()
			for ctx.Err() == nil {
				readOwnName(ctx, client, keys...)
			}
			return e.cluster.CountRegionLookups() - before
		})
	}
	directLookups, proxiedLookups := countLookups(direct), countLookups(proxied)
	close(start)
	proxied.pause(10 * time.Second)
	stop()
	got, limit := <-proxiedLookups, <-directLookups*12/10
	t.Logf("%d lookups, of %d allowed", got, limit)
	proxied.LessOrEqual(got, limit)
}
