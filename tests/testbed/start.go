package testbed

import (
	"cmp"
	"context"
	"errors"

	"tikv-sidecar/tests/testbed/network"
)

const defaultRegions = 60

// Start returns once the cluster serves, with its leaders spread evenly. The process must have called
// network.Isolate, and can have one cluster at a time.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	options.Regions = cmp.Or(options.Regions, defaultRegions)
	connect, start := network.ConnectToSelf, startSimulated
	if options.Binaries != "" {
		connect, start = network.ConnectToOwnNamespace, startReal
	}
	if options.Binaries != "" && options.Unlinked {
		connect = network.ShareLoopback
	}
	link, err := connect()
	if err != nil {
		return nil, err
	}
	servers, err := start(ctx, options, link)
	if err != nil {
		return nil, errors.Join(err, link.Close())
	}
	return &Cluster{servers, link, options}, nil
}

// Close stops every server and removes their files.
func (c *Cluster) Close() error { return errors.Join(c.Servers.Close(), c.Link.Close()) }
