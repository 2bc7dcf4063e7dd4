package cdc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
)

// dial connects to a store with TiCDC's windows, limits and timeouts.
func dial(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithInitialWindowSize(1<<16-1),
		grpc.WithInitialConnWindowSize(8<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second, PermitWithoutStream: true}),
		grpc.WithConnectParams(grpc.ConnectParams{
			MinConnectTimeout: 3 * time.Second,
			Backoff:           backoff.Config{BaseDelay: time.Second, MaxDelay: 3 * time.Second, Multiplier: 1.1, Jitter: 0.1},
		}),
	)
}

func withMultiplexing(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "features", "stream-multiplexing")
}

// checkStoreVersion makes the call to PD that comes before every new stream.
func (c *Client) checkStoreVersion(a attempt) error {
	_, err := c.pd.GetStore(c.ctx, a.route.Peer.StoreId)
	return err
}
