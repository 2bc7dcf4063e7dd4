package testbed

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed/network"
)

// simulatedFaults says what each fault but Killed adds to a store's.
var simulatedFaults = map[Fault]func(*cluster.Faults){
	Frozen:              func(f *cluster.Faults) { f.Silent = true },
	RaftStalled:         func(f *cluster.Faults) { f.RaftStalled = true },
	ReadPoolHung:        func(f *cluster.Faults) { f.PointReadsBlock = true },
	CoprocessorPoolHung: func(f *cluster.Faults) { f.CoprocessorBlocks = true },
	WritesThrottled:     func(f *cluster.Faults) { f.ThrottledShare = 0.3 },
	ReadsSlow:           func(f *cluster.Faults) { f.SlowReadShare, f.SlowReadTime = 0.3, 300*time.Millisecond },
	DiskSlow:            func(f *cluster.Faults) { f.LogWriteTime = 700 * time.Millisecond },
	ApplyHung:           func(f *cluster.Faults) { f.ApplyHangs = true },
}

// simulatedServers is a cluster in this process.
type simulatedServers struct {
	cluster  *cluster.Cluster
	faultsMu sync.Mutex
	struck   [Stores + 1][]Fault
}

func startSimulated(_ context.Context, options Options, link *network.Link) (Servers, error) {
	config := cluster.Config{
		Stores: Stores, PDMembers: PDMembers, Regions: options.Regions, TLS: options.TLS,
		ReadPoolSize: ReadPoolSize, SeparateReadPools: options.SeparateReadPools,
		Advertise: func(_, listenAddr string) string {
			_, port, _ := net.SplitHostPort(listenAddr)
			return net.JoinHostPort(link.Host, port)
		},
	}.WithTiKVTimeouts()
	if options.APIV2 {
		config.Keyspace = Keyspace
	}
	if options.QuickElections {
		config.ElectionTimeout /= 5
	}
	c, err := cluster.Start(config)
	if err != nil {
		return nil, err
	}
	return &simulatedServers{cluster: c}, nil
}

func (s *simulatedServers) store(store int) *cluster.Store { return s.cluster.Store(s.StoreID(store)) }

func (s *simulatedServers) Describe() string {
	return "simulated TiKV and PD " + s.store(1).Meta().Version
}

func (s *simulatedServers) PDAddrs() (addrs []string) {
	for _, member := range s.cluster.PDMembers() {
		addrs = append(addrs, member.AdvertisedAddr())
	}
	return addrs
}

func (s *simulatedServers) StoreAddr(store int) string { return s.store(store).AdvertisedAddr() }

func (s *simulatedServers) StoreID(store int) uint64 { return uint64(store) }

func (s *simulatedServers) Supports(fault Fault) error {
	if fault != Killed && simulatedFaults[fault] == nil {
		return fmt.Errorf("unknown fault %q", fault)
	}
	return nil
}

func (s *simulatedServers) Strike(store int, fault Fault) error {
	if err := s.Supports(fault); err != nil {
		return err
	}
	s.faultsMu.Lock()
	defer s.faultsMu.Unlock()
	if fault == Killed {
		s.store(store).Stop()
		return nil
	}
	s.setFaults(store, append(s.struck[store], fault))
	return nil
}

func (s *simulatedServers) Lift(_ context.Context, store int, fault Fault) error {
	s.faultsMu.Lock()
	defer s.faultsMu.Unlock()
	s.setFaults(store, slices.DeleteFunc(s.struck[store], func(each Fault) bool { return each == fault }))
	return nil
}

func (s *simulatedServers) setFaults(store int, struck []Fault) {
	s.struck[store] = struck
	var faults cluster.Faults
	for _, fault := range struck {
		simulatedFaults[fault](&faults)
	}
	s.store(store).SetFaults(faults)
}

func (s *simulatedServers) Heal(_ context.Context, store int) error {
	s.faultsMu.Lock()
	defer s.faultsMu.Unlock()
	s.struck[store] = nil
	return s.store(store).Heal()
}

func (s *simulatedServers) Evict(_ context.Context, store int) error {
	s.store(store).Evict()
	return nil
}

func (s *simulatedServers) Readmit(_ context.Context, store int) error {
	s.store(store).Readmit()
	return nil
}

func (s *simulatedServers) TransferLeader(_ context.Context, region uint64, store int) error {
	s.cluster.RequestTransfer(region, s.StoreID(store))
	return nil
}

func (s *simulatedServers) PDLeader(ctx context.Context) (member int, err error) {
	err = wait.Until(ctx, "PD has a leader", func() bool {
		leader := s.cluster.PDLeader()
		member = slices.Index(s.cluster.PDMembers(), leader) + 1
		return leader != nil && leader.IsReachable()
	})
	return member, err
}

func (s *simulatedServers) KillPD(member int) { s.cluster.PDMembers()[member-1].Stop() }

func (s *simulatedServers) RestartPD(_ context.Context, member int) error {
	return s.cluster.PDMembers()[member-1].Start()
}

func (s *simulatedServers) Close() error {
	s.cluster.Close()
	return nil
}
