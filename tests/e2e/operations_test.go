package e2e

import (
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
)

// operations is the one suite that must give the same results on every path and transport. Each
// entry has regions of its own, so that all can share a cluster.
var operations = []struct {
	name string
	run  func(e *env)
}{
	{"raw point operations", rawPointOperations},
	{"raw batches and scans", rawBatchesAndScans},
	{"raw compare-and-swap", rawCompareAndSwap},
	{"raw large values", rawLargeValues},
	{"raw concurrent callers", rawConcurrentCallers},
	{"commit protocols", commitProtocols},
	{"optimistic conflict", optimisticConflict},
	{"pessimistic locks", pessimisticLocks},
	{"snapshots and scans", snapshotsAndScans},
	{"abandoned locks", abandonedLocks},
}

const suiteRegions = 40

func runOperations(e *env) {
	for _, operation := range operations {
		e.t.Log(operation.name)
		operation.run(e)
	}
}

// This test is not parallel, because client-go's transport is a setting of the whole process.
func TestOperationsGiveTheSameResultsOnEveryPath(t *testing.T) {
	for _, variant := range []struct {
		name        string
		transport   clients.Transport
		gzipReplies bool
	}{
		{name: "batch"},
		{name: "unary", transport: clients.Transport{Unary: true}},
		{name: "batch-gzip", transport: clients.Transport{Gzip: true}},
		{name: "unary-gzip", transport: clients.Transport{Unary: true, Gzip: true}},
		{name: "gzip-replies-only", gzipReplies: true},
	} {
		t.Run(variant.name, func(t *testing.T) {
			t.Cleanup(variant.transport.Use())
			onAnyCluster(t, cluster.Config{Regions: suiteRegions, GzipReplies: variant.gzipReplies}, func(e *env) {
				runOperations(e)
				if e.sidecar != nil {
					e.Positive(e.metric("requests_total", "kind", "read"))
					e.Positive(e.metric("requests_total", "kind", "write"))
					e.Zero(e.metric("interventions_total", "action", "region_not_found"))
					e.Zero(e.metric("interventions_total", "action", "fail"))
				}
			})
		})
	}
}
