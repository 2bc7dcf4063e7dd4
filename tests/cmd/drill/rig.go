package main

import (
	"context"
	"errors"
	"time"

	"github.com/tikv/client-go/v2/rawkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
)

// rig is a new cluster with a client on one path, so that no measurement inherits from another.
type rig struct {
	cluster *cluster.Cluster
	sidecar *harness.Sidecar // Nil on the direct path.
	client  *rawkv.Client
}

func withRig(config cluster.Config, path string, use func(rig) error) (err error) {
	var r rig
	if r.cluster, err = cluster.Start(config); err != nil {
		return err
	}
	defer r.cluster.Close()
	pdAddrs := r.cluster.PDAddrs()
	if path == sidecarPath {
		if r.sidecar, err = harness.Start(harness.Options{PD: pdAddrs}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, r.sidecar.Close()) }()
		pdAddrs = []string{r.sidecar.Addr}
	}
	if r.client, err = clients.NewRaw(pdAddrs); err != nil {
		return err
	}
	defer r.client.Close()
	return use(r)
}

// watchForVerdict delivers the time at which the sidecar first put a store in a state. The channel
// is closed empty if the context ends first, and at once on the direct path. The time is the
// sidecar's own, so polling can be rare enough not to disturb the measurement.
func (r rig) watchForVerdict(ctx context.Context, storeID uint64, state string) <-chan time.Time {
	verdict := make(chan time.Time, 1)
	go func() {
		defer close(verdict)
		for lastLook := false; r.sidecar != nil && !lastLook; {
			select {
			case <-ctx.Done():
				lastLook = true
			case <-time.After(100 * time.Millisecond):
			}
			if stores, _ := r.sidecar.Stores(); stores[storeID].State == state {
				verdict <- time.UnixMilli(stores[storeID].SinceUnixMS)
				return
			}
		}
	}()
	return verdict
}
