package e2e

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/txnkv/txnsnapshot"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// These clients choose replicas by themselves, and the sidecar must not get in their way.

// Only a failed health check takes the store out of the choice.
func TestStaleReadsLeaveADeadStore(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Stores: 3, ManualElections: true}, func(e *env) {
		client, key := e.txnClient(), e.cluster.KeysLedBy(followerStore)[0]
		e.commitAs("2pc", e.begin(client), "value", key)
		e.requireCommitted(client, "value", key)
		ts := e.timestamp(client)
		sleeps := func() bool {
			snapshot, stats := client.GetSnapshot(ts), &txnsnapshot.SnapshotRuntimeStats{}
			snapshot.SetReplicaRead(kv.ReplicaReadMixed)
			snapshot.SetIsStalenessReadOnly(true)
			snapshot.SetRuntimeStats(stats)
			_, err := snapshot.Get(e.ctx, key)
			e.NoError(err)
			return strings.Contains(stats.String(), "backoff")
		}
		e.cluster.Store(illStore).Stop()
		e.waitForVerdict("down")

		e.waitUntil("a read has met the dead store", sleeps)
		for range 50 {
			e.False(sleeps(), "the client chose the dead store again")
		}
	})
}

func TestReadsWithATimeoutGoToAFollowerAcrossACutLink(t *testing.T) {
	t.Parallel()
	onBothPathsWithoutDetours(t, func(e *env) {
		client, key := e.txnClient(), e.cluster.KeysLedBy(illStore)[1]
		e.commitAs("2pc", e.begin(client), "value", key)
		e.requireCommitted(client, "value", key)
		e.cluster.Store(illStore).SetFaults(linkCut)
		if e.sidecar != nil {
			e.waitForVerdict("down")
			e.Error(e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey)).failure)
			e.Contains(e.stores()[illStore].Reason, "other stores reach it")
		}

		snapshot := client.GetSnapshot(e.timestamp(client))
		snapshot.SetKVReadTimeout(3 * time.Second)
		_, err := snapshot.Get(e.ctx, key)
		e.NoError(err)
		e.Equal(1, e.replicaReads())
	})
}

func TestPreferLeaderReadsLeaveAHalfDeadLeader(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client := e.txnClient()
		e.commitAs("2pc", e.begin(client), "value", illKey)
		e.requireCommitted(client, "value", illKey)
		e.makeHalfDead()

		snapshot := client.GetSnapshot(math.MaxUint64)
		snapshot.SetReplicaRead(kv.ReplicaReadPreferLeader)
		_, err := snapshot.Get(e.ctx, illKey)
		e.NoError(err)
		e.Equal(1, e.replicaReads())
	})
}
