package cluster

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pingcap/kvproto/pkg/keyspacepb"
	"github.com/pingcap/kvproto/pkg/meta_storagepb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"tikv-sidecar/tests/cluster/internal/link"
)

// PDMember is one simulated PD server. Its port carries PD's gRPC, etcd's gRPC and HTTP/1.1.
type PDMember struct {
	Name string
	Addr string // Where it listens.
	identity

	id       uint64
	cluster  *Cluster
	stalled  atomic.Bool
	isolated atomic.Bool

	mu       sync.Mutex
	listener *link.Listener // Nil while stopped.
	grpc     *grpc.Server
	http     *http.Server
	silent   bool
	linkCut  bool
}

// URL returns the member's client URL.
func (m *PDMember) URL() string { return m.cluster.scheme() + m.AdvertisedAddr() }

func (c *Cluster) scheme() string {
	if c.config.TLS != nil {
		return "https://"
	}
	return "http://"
}

// IsReachable reports whether the member is running and not silent.
func (m *PDMember) IsReachable() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listener != nil && !m.silent
}

// Start starts a stopped member. It leaves a running one alone.
func (m *PDMember) Start() error {
	defer m.cluster.reviewPDLeader()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listener != nil {
		return nil
	}
	listener, err := link.Listen(m.Addr, m.cluster.connectionTracer(m.Name))
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	m.listener, m.silent, m.linkCut = listener, false, false
	m.grpc = grpc.NewServer(
		grpc.UnaryInterceptor(m.guardUnary),
		grpc.UnknownServiceHandler(m.serveEtcd),
		// etcd's policy, which PD keeps: more pings than this end in GOAWAY.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}),
	)
	pdpb.RegisterPDServer(m.grpc, &pdService{member: m, cluster: m.cluster})
	keyspacepb.RegisterKeyspaceServer(m.grpc, &keyspaceService{cluster: m.cluster})
	meta_storagepb.RegisterMetaStorageServer(m.grpc, &metaStorageService{cluster: m.cluster})
	grpc_health_v1.RegisterHealthServer(m.grpc, health.NewServer())
	if m.cluster.config.TLS != nil {
		m.http = m.secureServer(m.grpc)
		go m.http.Serve(tls.NewListener(listener, m.http.TLSConfig))
		return nil
	}
	m.http = &http.Server{Handler: m.httpHandler()}
	http2, http1 := link.SplitByProtocol(listener)
	go m.grpc.Serve(http2)
	go m.http.Serve(http1)
	return nil
}

// Stop kills the member. If it led, another takes over.
func (m *PDMember) Stop() {
	m.mu.Lock()
	listener, grpcServer, httpServer := m.listener, m.grpc, m.http
	m.listener = nil
	m.mu.Unlock()
	if listener == nil {
		return
	}
	listener.Kill()
	grpcServer.Stop()
	httpServer.Close()
	m.cluster.reviewPDLeader()
}

// SetSilent freezes or thaws a running member. If it led, another takes over.
func (m *PDMember) SetSilent(silent bool) {
	defer m.cluster.reviewPDLeader()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listener != nil {
		m.silent = silent
		m.listener.SetSilent(m.silent || m.linkCut)
	}
}

// SetLinkCut makes a running member silent to this host only. It can lead, and other members can
// forward to it.
func (m *PDMember) SetLinkCut(cut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listener != nil {
		m.linkCut = cut
		m.listener.SetSilent(m.silent || m.linkCut)
	}
}

// SetStalled makes the member fail timestamps while it keeps its title, as a stalled disk does.
func (m *PDMember) SetStalled(stalled bool) { m.stalled.Store(stalled) }

// Isolate cuts the member off from its peers, and not from clients. It then knows no leader. The
// caller has another take over if it led.
func (m *PDMember) Isolate() { m.isolated.Store(true) }

func (m *PDMember) describe() *pdpb.Member {
	if m == nil {
		return nil
	}
	// Nothing listens on the peer URL: the members share one state in place of replicating it.
	return &pdpb.Member{
		Name: m.Name, MemberId: m.id, BinaryVersion: "v" + version,
		ClientUrls: []string{m.URL()}, PeerUrls: []string{m.cluster.scheme() + m.Name + ".invalid:2380"},
	}
}
