package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tikv/client-go/v2/rawkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/clients"
)

// rig is a new cluster with a client on one path, so that no measurement inherits from another.
type rig struct {
	cluster *cluster.Cluster
	sidecar *harness.Sidecar // Nil on the direct path.
	kit     *certs.Kit       // Nil without TLS.
	pdAddrs []string
	client  *rawkv.Client
}

// rigPlan describes a rig.
type rigPlan struct {
	cluster cluster.Config
	sidecar harness.Options // All but PD.
	tls     bool            // Mutual TLS on every hop.
}

func withRig(config cluster.Config, path string, use func(rig) error) error {
	return rigPlan{cluster: config}.with(path, use)
}

func (p rigPlan) with(path string, use func(rig) error) (err error) {
	var r rig
	if p.tls {
		if r.kit, err = certs.NewKit(); err != nil {
			return err
		}
		defer r.kit.Close()
		defer clients.Transport{TLS: r.kit.Client}.Use()()
		p.cluster.TLS, p.sidecar.Args = r.kit.Authority, slices.Concat(p.sidecar.Args, r.kit.Sidecar.Flags())
	}
	if r.cluster, err = cluster.Start(p.cluster); err != nil {
		return err
	}
	defer r.cluster.Close()
	r.pdAddrs = r.cluster.PDAddrs()
	if path == sidecarPath {
		p.sidecar.PD = r.pdAddrs
		if r.sidecar, err = harness.Start(p.sidecar); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, r.sidecar.Close()) }()
		r.pdAddrs = []string{r.sidecar.Addr}
	}
	if r.client, err = clients.NewRaw(r.pdAddrs); err != nil {
		return err
	}
	defer r.client.Close()
	return use(r)
}

// fill makes each key hold itself, which fills the client's cache, and opens the client's
// connections to every store.
func (r rig) fill(ctx context.Context, keys [][]byte) error {
	keys = slices.Clone(keys)
	for region := range stores {
		keys = append(keys, cluster.Key(region, "warm"))
	}
	return forEach(keys, func(key []byte) error { return r.client.Put(ctx, key, key) })
}

func (r rig) read(ctx context.Context, key []byte) error {
	value, err := r.client.Get(ctx, key)
	return checkValue(key, value, err)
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
