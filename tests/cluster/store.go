package cluster

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pingcap/kvproto/pkg/debugpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"tikv-sidecar/tests/cluster/internal/link"
	"tikv-sidecar/tests/cluster/internal/regions"
)

// version is the release that PD claims to be, and by default the stores.
const version = "8.5.0"

// streamWindow is TiKV's default grpc-stream-initial-window-size.
const streamWindow = 2 << 20

// Store is one simulated TiKV server.
type Store struct {
	ID uint64
	identity

	cluster       *Cluster
	labels        []*metapb.StoreLabel
	condition     atomic.Pointer[condition]
	doomedCommand atomic.Pointer[string]
	readQueue     queue
	writeQueue    queue
	disk          logDisk

	mu        sync.Mutex
	addr      string
	version   *string // Nil for the cluster's.
	tombstone bool
	process   *storeProcess // Nil while stopped.
}

// storeProcess is one run of a store, from a start to the next stop.
type storeProcess struct {
	*Store
	listener *link.Listener
	server   *grpc.Server
	life     context.Context
	end      context.CancelFunc

	memoryLocks memoryLocks
	pools       readPools
	health      *health.Server
	slowScore   atomic.Int32
	feedService *feedService
}

// Name returns what the counters call the store.
func (s *Store) Name() string { return fmt.Sprintf("store %d", s.ID) }

// Addr returns the address that the store listens on.
func (s *Store) Addr() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addr
}

// IsRunning reports whether the store's port is open.
func (s *Store) IsRunning() bool { return s.currentProcess() != nil }

// Start starts a stopped store, with no faults. It leaves a running one alone.
func (s *Store) Start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tombstone {
		return fmt.Errorf("store %d is a tombstone", s.ID)
	}
	if s.process != nil {
		return nil
	}
	listener, err := link.Listen(s.addr, s.cluster.connectionTracer(s.Name()))
	if err != nil {
		return fmt.Errorf("store %d: %w", s.ID, err)
	}
	p := &storeProcess{Store: s, listener: listener, pools: newReadPools(s.cluster.config), health: health.NewServer()}
	p.life, p.end = context.WithCancel(context.Background())
	service := &tikvService{process: p}
	security := insecure.NewCredentials()
	if c := s.cluster; c.config.TLS != nil {
		security = credentials.NewTLS(c.serverTLS(s.Name(), c.advertised(s.Name(), s.addr), &s.identity, "h2"))
	}
	p.server = grpc.NewServer(
		grpc.Creds(security),
		grpc.UnaryInterceptor(service.serveUnary),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.MaxConcurrentStreams(1024),
		grpc.NumStreamWorkers(32), // They keep their stacks. Further calls get goroutines of their own.
		grpc.InitialWindowSize(streamWindow),
		grpc.InitialConnWindowSize(streamWindow),
		// TiKV pings its callers, and does not limit their pings.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 10 * time.Second, Timeout: 3 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
	)
	tikvpb.RegisterTikvServer(p.server, service)
	debugpb.RegisterDebugServer(p.server, &debugService{store: s})
	// As in TiKV, the health service knows nothing of the read pool.
	grpc_health_v1.RegisterHealthServer(p.server, p.health)
	s.process = p
	s.setFaultsLocked(Faults{})
	p.startFeedService()
	p.startInspecting()
	go p.server.Serve(listener)
	return nil
}

// Stop kills the store: its connections are reset, and new ones are refused.
func (s *Store) Stop() {
	s.mu.Lock()
	p := s.process
	if p != nil {
		s.process = nil
		p.listener.Kill()
		p.end()
		s.cluster.regions.SetPresence(s.ID, regions.Killed)
	}
	s.mu.Unlock()
	if p != nil {
		p.server.Stop()
	}
}

// Restart stops and starts the store, which cures its faults.
func (s *Store) Restart() error {
	s.Stop()
	return s.Start()
}

func (s *Store) currentProcess() *storeProcess {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}
