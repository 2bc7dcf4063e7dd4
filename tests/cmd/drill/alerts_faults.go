package main

import (
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	blamesPD    = "PD"
	blamesStore = "store 1"

	rejectedGroup = "batch"
)

// alertFault is one thing that the drill does to a cluster of its own.
type alertFault struct {
	// script is commands of the console, or "wait DURATION", with "; " between. With faults it is only a name.
	script string
	faults cluster.Faults // Those of store 1 that the console cannot set.
	blames string         // Whom an alert must name if the client is hurt.
	benign bool           // The cluster is healthy or merely throttled, so nobody may be paged.
	mode   string         // Empty for enforce.
}

func (f alertFault) String() string {
	if f.mode != "" {
		return f.script + " (" + f.mode + ")"
	}
	return f.script
}

// PD's first member leads.
var alertFaults = []alertFault{
	{script: "status", benign: true},
	{script: "split " + string(cluster.Key(0, "m")) + "; hibernate; join; join-tiflash", benign: true},
	{script: "evict 1; wait 3s; kill 1; wait 6s; heal 1", blames: blamesStore, benign: true},
	{script: "join; remove 1", blames: blamesStore, benign: true},
	{script: "throttle 1", blames: blamesStore, benign: true},
	{script: "30% of writes busy", faults: cluster.Faults{ThrottledShare: 0.3}, blames: blamesStore, benign: true},
	{script: "writes limited", faults: cluster.Faults{WritesPerSecond: 4, QueueLength: 1}, blames: blamesStore, benign: true},
	{script: "a resource group refused", faults: cluster.Faults{RejectedGroup: rejectedGroup}, blames: blamesStore, benign: true},

	{script: "half-dead 1", blames: blamesStore},
	{script: "hang 1", blames: blamesStore},
	{script: "stall 1", blames: blamesStore},
	{script: "hang-apply 1", blames: blamesStore},
	{script: "slow-disk 1 700ms", blames: blamesStore},
	{script: "hang-writes 1", blames: blamesStore},
	{script: "slow 1 300ms", blames: blamesStore},
	{script: "slow 1 2s", blames: blamesStore},
	{script: "overload 1 3", blames: blamesStore},
	{script: "silence 1", blames: blamesStore},
	{script: "cut 1", blames: blamesStore},
	{script: "lose-reply 1 Commit", blames: blamesStore},
	{script: "kill 1", blames: blamesStore},
	{script: "restart 1", blames: blamesStore},
	{script: "move 1", blames: blamesStore},
	{script: "point reads block", faults: cluster.Faults{PointReadsBlock: true}, blames: blamesStore},
	{script: "30% of reads slow", faults: cluster.Faults{SlowReadShare: 0.3, SlowReadTime: 300 * time.Millisecond}, blames: blamesStore},
	{script: "a standing queue", faults: cluster.Faults{EstimatedWait: 500 * time.Millisecond}, blames: blamesStore},
	{script: "apply lags", faults: cluster.Faults{ApplyLag: 2 * time.Second}, blames: blamesStore},
	{script: "half-dead, debug hangs", faults: cluster.Faults{ReadPool: cluster.ReadsBusy, DebugHangs: true}, blames: blamesStore},
	// The load has no coprocessor request and no feed, so this shows only that nobody else is blamed.
	{script: "coprocessor and feed scans hang", faults: cluster.Faults{CoprocessorBlocks: true, ScansHang: true}, blames: blamesStore},
	{script: "half-dead 1", mode: "observe", blames: blamesStore},
	{script: "cut 1", mode: "observe", blames: blamesStore},

	{script: "pd-leader 2", blames: blamesPD},
	{script: "pd-kill 1", blames: blamesPD},
	{script: "pd-kill 1; pd-kill 2", blames: blamesPD},
	{script: "pd-kill 1; pd-kill 2; pd-kill 3", blames: blamesPD},
	{script: "pd-silence 1", blames: blamesPD},
	{script: "pd-cut 1", blames: blamesPD},
	{script: "pd-stall 1", blames: blamesPD},
	{script: "pd-delay 20s; evict 1", blames: blamesPD},
}
