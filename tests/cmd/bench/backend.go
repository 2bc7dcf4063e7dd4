package main

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/stub"
)

// backendCommand is the first argument with which this program runs itself as the backend. A
// process of its own keeps the callers and the store from sharing a scheduler and a heap.
const backendCommand = "serve-backend"

// TiKV's defaults for grpc-stream-initial-window-size and grpc-concurrent-stream. The peers are
// given the same.
const (
	streamWindowBytes = 2 << 20
	maxStreams        = 1024
)

// connectionWindowBytes is wide enough never to be what a stream waits for.
const connectionWindowBytes = 128 << 20

// backendPlan is what the backend serves.
type backendPlan struct {
	Layout     layout
	FirstStore string // The others take any port.
	PDs        []pdPlan
	TLS        certs.Files
}

// pdPlan is a PD for one path. A peer rewrites nothing, so its PD names the peer's listeners in
// place of itself and the first store.
type pdPlan struct{ Listen, AdvertisedSelf, AdvertisedStore string }

func startBackend(plan backendPlan) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	return startServer(exec.Command(self, backendCommand, string(text)), plan.PDs[len(plan.PDs)-1].Listen)
}

// serveBackend runs the stores and the PDs until the process is ended. The last PD listens last.
func serveBackend(planText string) error {
	var plan backendPlan
	if err := json.Unmarshal([]byte(planText), &plan); err != nil {
		return err
	}
	collectGarbageRarely()
	failure := make(chan error)
	serve := func(server *grpc.Server, address string) (string, error) {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return "", err
		}
		go func() { failure <- server.Serve(listener) }()
		return listener.Addr().String(), nil
	}

	stores, err := newBackendServer(plan.TLS)
	if err != nil {
		return err
	}
	tikvpb.RegisterTikvServer(stores, &store{})
	cdcpb.RegisterChangeDataServer(stores, &changeFeeds{})
	addresses := make([]string, plan.Layout.Stores)
	for i, address := 0, plan.FirstStore; i < len(addresses); i, address = i+1, ports.Addr(0) {
		if addresses[i], err = serve(stores, address); err != nil {
			return err
		}
	}
	for _, pd := range plan.PDs {
		server, err := newBackendServer(plan.TLS)
		if err != nil {
			return err
		}
		addresses[0] = pd.AdvertisedStore
		member := stub.NewPD(pd.AdvertisedSelf, addresses...)
		if plan.TLS != (certs.Files{}) {
			member.AdvertiseTLS()
		}
		pdpb.RegisterPDServer(server, &placementDriver{PD: member, layout: plan.Layout})
		etcdserverpb.RegisterKVServer(server, &emptyEtcd{})
		if _, err := serve(server, pd.Listen); err != nil {
			return err
		}
	}
	return <-failure
}

func newBackendServer(files certs.Files) (*grpc.Server, error) {
	options := []grpc.ServerOption{
		grpc.ForceServerCodec(stub.Codec{}),
		grpc.InitialWindowSize(streamWindowBytes),
		grpc.InitialConnWindowSize(connectionWindowBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if files != (certs.Files{}) {
		config, err := mutualTLS(files)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	server := grpc.NewServer(options...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	return server, nil
}

// With its tiny live heap, Go would otherwise collect so often that it set the latency tail.
func collectGarbageRarely() {
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
}

// answerEach serves a stream that has one response for each request.
func answerEach[In, Out any](receive func() (In, error), send func(Out) error, answer func(In) (Out, error)) (err error) {
	for err == nil {
		var request In
		var response Out
		if request, err = receive(); errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			response, err = answer(request)
		}
		if err == nil {
			err = send(response)
		}
	}
	return err
}
