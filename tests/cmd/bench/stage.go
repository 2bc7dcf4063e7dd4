package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/harness/ports"
)

// An entrance is the callers' end of a running path. Its server's address is that of PD.
type entrance struct {
	*server
	name    string
	backend []int // The processes of the stores and of PD.
	layout  layout
	stores  []string
	tls     *tls.Config // Nil for plaintext.
}

// explain adds the path's name and its proxy's log to an error.
func (e *entrance) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", e.name, err, e.log())
}

// A stage is a backend with paths in front of it. Each case gets new processes, so that their memory
// is that of this workload alone.
type stage struct {
	entrances []*entrance
	cleanUps  []func()
}

func newStage(ctx context.Context, w workload, paths []path, workers int) (*stage, error) {
	s := &stage{}
	if err := s.setUp(ctx, w, paths, workers); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stage) setUp(ctx context.Context, w workload, paths []path, workers int) error {
	block, err := ports.Reserve()
	if err != nil {
		return err
	}
	s.cleanUps = append(s.cleanUps, block.Release)
	common := site{Workers: workers}
	if common.Directory, err = os.MkdirTemp("", "tikv-sidecar-bench-"); err != nil {
		return err
	}
	s.cleanUps = append(s.cleanUps, func() { os.RemoveAll(common.Directory) })
	var clientTLS *tls.Config
	if common.TLS = w.tls; w.tls {
		if common.Keys, err = writeKeyring(common.Directory); err != nil {
			return err
		}
		if clientTLS, err = mutualTLS(common.Keys.Client); err != nil {
			return err
		}
	}

	plan := backendPlan{Layout: w.layout, FirstStore: block.Addr(0), TLS: common.Keys.Backend}
	sites := make([]site, len(paths))
	for i, path := range paths {
		pd := relay{Name: "pd", Backend: block.Addr(1 + 3*i), Listen: block.Addr(2 + 3*i)}
		store := relay{Name: "store", Backend: plan.FirstStore, Listen: block.Addr(3 + 3*i)}
		if !path.isPeer() {
			pd.Listen, store.Listen = pd.Backend, store.Backend
		}
		sites[i] = common
		sites[i].PD, sites[i].Store = pd, store
		plan.PDs = append(plan.PDs, pdPlan{Listen: pd.Backend, AdvertisedSelf: pd.Listen, AdvertisedStore: store.Listen})
	}
	backend, err := startBackend(plan)
	if err != nil {
		return err
	}
	s.cleanUps = append(s.cleanUps, backend.stop)

	for i, path := range paths {
		proxy, err := path.start(sites[i])
		if err != nil {
			return fmt.Errorf("%s: %w", path.name, err)
		}
		s.cleanUps = append(s.cleanUps, proxy.stop)
		to := &entrance{server: proxy, name: path.name, backend: []int{backend.pid}, layout: w.layout, tls: clientTLS}
		if err := to.learnStores(ctx); err != nil {
			return to.explain(err)
		}
		s.entrances = append(s.entrances, to)
	}
	return nil
}

func (e *entrance) learnStores(ctx context.Context) error {
	lookUp := workload{prepare: func(s *session) (err error) {
		e.stores, err = s.findStores()
		return err
	}}
	s, err := openSession(ctx, lookUp, e, 1)
	if err == nil {
		s.close()
	}
	return err
}

func (s *stage) close() {
	for _, cleanUp := range slices.Backward(s.cleanUps) {
		cleanUp()
	}
}
