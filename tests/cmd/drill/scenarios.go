package main

import (
	"slices"
	"time"

	"github.com/tikv/client-go/v2/kv"

	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
	"tikv-sidecar/tests/workload"
)

// scenarioCases run on either cluster, with the three clients side by side.
var scenarioCases = []drillCase{
	scenario{script: lasting(15), targets: undisturbed}.named("healthy", "no fault"),
	scenario{script: lasting(35, strike(testbed.RaftStalled)), endsByMove: true}.
		named("half-dead", "a store's Raft stalls: reads pile up, and its leaders leave by election"),
	scenario{script: lasting(25, strike(testbed.ReadPoolHung)), targets: readsServed}.
		named("half-dead-leading", "a store's read pool hangs, and it keeps its leaders"),
	scenario{script: lasting(25, strike(testbed.ReadPoolHung)), sidecarArgs: []string{"--move-leaders"}, targets: []target{atMost("raw_clear_s", 5)}}.
		named("half-dead-leading-moved", "the same, and the sidecar may have leaders moved"),
	scenario{script: halfDeadEvicted, endsByMove: true}.
		named("half-dead-evicted", "half-dead-leading, and its leaders are evicted after 5 s"),
	scenario{script: lasting(30, strike(testbed.Killed))}.named("refused", "a store is killed"),
	scenario{script: lasting(30, strike(testbed.Frozen))}.named("silent", "a store is frozen, with its connections open"),
	scenario{script: lasting(30, strike(testbed.Killed)), idle: hibernation}.
		named("hibernated", "a store is killed after 50 s without traffic"),
	scenario{script: lasting(35, strike(testbed.Frozen)), idle: hibernation}.
		named("hibernated-silent", "a store is frozen after 50 s without traffic"),
	scenario{script: lasting(20, strike(testbed.WritesThrottled)), targets: undisturbed}.named("throttled", "a store answers 30% of writes busy"),
	scenario{script: restartInTurn, targets: forEachKind("over_1s", workload.Kinds, none)}.named("rolling-restart", "each store in turn is evicted, stopped and started"),
	scenario{script: lasting(20, strike(testbed.ReadsSlow)), targets: readsQuick}.named("slow-reads", "30% of a store's point reads take 300 ms"),
	scenario{script: slowDisk}.named("slow-disk", "a store's log writes take 700 ms, until PD evicts it"),
	scenario{script: lasting(30, strike(testbed.ApplyHung), evictAfter(10))}.
		named("hung-apply", "a store applies nothing, and is evicted after 10 s"),
	scenario{script: lasting(35, starve, evictAfter(25))}.
		named("starved", "a store is frozen for 2 s in every 2.5, and is evicted after 25 s"),
	scenario{
		before: leadNothingOnStore2, script: lasting(20, strikeStore(2, testbed.ApplyHung)), replicaRead: kv.ReplicaReadMixed,
		targets: []target{none("snapshot_over_1s")},
	}.
		named("lagging-follower", "a follower applies nothing, and the clients ask for mixed replica reads"),
	scenario{script: lasting(15, degradeLink(network.Cut)), targets: cutLinkHidden}.named("cut-link", "only the clients' host loses a store"),
	scenario{script: lasting(20, degradeLink(network.Condition{Delay: 150 * time.Millisecond})), targets: badLinkHidden}.
		named("slow-link", "that link takes 150 ms each way"),
	scenario{script: lasting(25, degradeLink(network.Condition{Loss: 0.15})), targets: badLinkHidden}.
		named("lossy-link", "that link drops 15% of packets"),
	scenario{script: lasting(25, forgetLinks)}.named("forgotten-links", "every open connection to the stores drops packets"),
	scenario{script: lasting(20, killPDLeader)}.named("pd-killed", "PD's leader is killed"),
	scenario{script: lasting(20, cutPDLeader)}.named("pd-cut", "only the clients' host loses PD's leader"),
	scenario{script: halfDeadEvicted, endsByMove: true, apiV2: true}.named("api-v2", "half-dead-evicted, on API V2 with a keyspace"),
}

func none(metric string) target { return atMost(metric, 0) }

func shareOf(path string, share float64) func(string) target {
	return func(metric string) target { return atMost(metric, share).timesThatOf(path) }
}

var (
	steerable = []workload.Kind{workload.Snapshot, workload.Point}

	fewExtraRequests = atMost("store_requests", 1.03).timesThatOf(directPath)
	undisturbed      = []target{fewExtraRequests, none("state_changes")}
	readsServed      = append(forEachKind("over_1s", steerable, none), none("snapshot_failed"), shareOf(directPath, 0.1)("snapshot_p99_ms"))
	readsQuick       = slices.Concat(forEachKind("p99_ms", steerable, shareOf(directPath, 0.2)), forEachKind("p99_ms", steerable, shareOf(tunedPath, 0.3)))
	cutLinkHidden    = slices.Concat(forEachKind("failed", workload.Kinds, none),
		forEachKind("clear_s", workload.Kinds, func(metric string) target { return atMost(metric, 2) }))
	badLinkHidden = forEachKind("settled_p99_ms", workload.Kinds, shareOf(directPath, 0.3))
)

const hibernation = 50 * time.Second

var halfDeadEvicted = lasting(20, strike(testbed.ReadPoolHung), evictAfter(5))
