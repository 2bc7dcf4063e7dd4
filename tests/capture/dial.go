package capture

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const dialTimeout = 5 * time.Second

var (
	ticdcBackoff = backoff.Config{BaseDelay: time.Second, Multiplier: 1.1, Jitter: 0.1, MaxDelay: 3 * time.Second}
	eagerBackoff = backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond}
)

// Dial connects an etcd client that is back as soon as PD is. It is for observers: a Process
// reconnects at TiCDC's pace.
func Dial(ctx context.Context, pdAddrs []string) (*clientv3.Client, error) {
	return dial(ctx, pdAddrs, eagerBackoff)
}

func dial(ctx context.Context, pdAddrs []string, pace backoff.Config) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{
		Endpoints: pdAddrs, Context: ctx, DialTimeout: dialTimeout, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{
			grpc.WithBlock(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: pace, MinConnectTimeout: 3 * time.Second}),
		},
	})
}
