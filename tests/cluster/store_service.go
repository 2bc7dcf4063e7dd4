package cluster

import (
	"context"
	"strings"

	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
)

const tikvForwardHeader = "tikv-forwarded-host"

// tikvService is a store's gRPC face. One interceptor serves every unary method.
type tikvService struct {
	tikvpb.UnimplementedTikvServer
	process *storeProcess
}

// caller says where a request came from.
type caller struct {
	agent     string
	forwarded bool
	entry     *storeProcess // The store that holds the caller's connection.
}

func (t *tikvService) serveUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if !strings.HasPrefix(info.FullMethod, "/tikvpb.Tikv/") {
		command, isDebug := strings.CutPrefix(info.FullMethod, "/debugpb.Debug/")
		if !isDebug {
			command = HealthCheck
		}
		t.process.cluster.counters.count(Requests{Store: t.process.ID, Command: command, Agent: agentOf(ctx), Outcome: Served})
		return next(ctx, request)
	}
	target, from, err := t.route(ctx)
	if err != nil {
		return nil, err
	}
	response, err := target.serve(from, request)
	if err == nil && response == nil {
		return next(ctx, request) // The stub answers UNIMPLEMENTED.
	}
	return response, err
}

// route finds the store that a call is for: this one, or the one that it is to be forwarded to.
// Forwarding takes no socket, so it works across a link that is cut for this host only.
func (t *tikvService) route(ctx context.Context) (*storeProcess, caller, error) {
	cluster := t.process.cluster
	if cluster.config.GzipReplies {
		grpc.SetSendCompressor(ctx, gzip.Name) // It fails, rightly, if the caller does not accept gzip.
	}
	from := caller{agent: agentOf(ctx), entry: t.process}
	host := header(ctx, tikvForwardHeader)
	if host == "" {
		return t.process, from, nil
	}
	from.forwarded = true
	cluster.counters.noteForwardTarget(host)
	for _, store := range cluster.Stores() {
		if target := store.currentProcess(); target != nil && store.AdvertisedAddr() == host {
			return target, from, nil
		}
	}
	sleep(ctx, cluster.config.ForwardTimeout)
	return nil, from, status.Error(codes.Canceled, "CANCELLED") // TiKV drops the call.
}

// whileAlive derives a context that also ends when the store is stopped.
func (p *storeProcess) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unhook := context.AfterFunc(p.life, cancel)
	return ctx, func() {
		unhook()
		cancel()
	}
}
