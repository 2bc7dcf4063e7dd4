package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"

	pd "github.com/tikv/pd/client"
	"github.com/tikv/pd/client/clients/router"

	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/clients"
)

// Leaders reads and moves a cluster's leaders through PD, so it is the same for both kinds.
type Leaders struct {
	servers Servers
	pd      pd.Client
}

// Leaders connects to PD. Close the result before the cluster.
func (c *Cluster) Leaders() (*Leaders, error) {
	client, err := dialPD(c.PDAddrs(), c.Options)
	return &Leaders{c.Servers, client}, err
}

// Close ends the connection to PD.
func (l *Leaders) Close() { l.pd.Close() }

// CountOn returns how many regions a store leads, as far as PD knows.
func (l *Leaders) CountOn(ctx context.Context, store int) (count int, err error) {
	regions, err := allRegions(ctx, l.pd)
	for _, region := range regions {
		if region.Leader.GetStoreId() == l.servers.StoreID(store) {
			count++
		}
	}
	return count, err
}

// Spread shares out all leaders among the stores, and returns once PD has seen them there.
func (l *Leaders) Spread(ctx context.Context, stores ...int) error {
	regions, err := allRegions(ctx, l.pd)
	if err != nil {
		return err
	}
	places := map[uint64]int{}
	for index, region := range regions {
		places[region.Meta.Id] = stores[index%len(stores)]
	}
	return placeLeaders(ctx, l.servers, l.pd, func(region *router.Region) int { return places[region.Meta.Id] })
}

// placeLeaders moves each region's leader to its store. A region with store 0 stays where it is.
func placeLeaders(ctx context.Context, servers Servers, client pd.Client, storeFor func(*router.Region) int) error {
	return retry(ctx, func(ctx context.Context) error {
		regions, err := allRegions(ctx, client)
		for _, region := range regions {
			if store := storeFor(region); store != 0 && region.Leader.GetStoreId() != servers.StoreID(store) {
				err = errors.Join(fmt.Errorf("store %d does not lead region %d", store, region.Meta.Id),
					servers.TransferLeader(ctx, region.Meta.Id, store))
			}
		}
		return err
	})
}

func allRegions(ctx context.Context, client pd.Client) ([]*router.Region, error) {
	regions, err := client.ScanRegions(ctx, nil, nil, 0)
	if err == nil && len(regions) == 0 {
		err = errors.New("PD knows no region")
	}
	return regions, err
}

func dialPD(addrs []string, options Options) (pd.Client, error) {
	if options.TLS == nil {
		return clients.NewPDTLS(addrs, certs.Files{})
	}
	dir, err := os.MkdirTemp("", "tikv-sidecar-certs-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // The client has read them by then.
	files, err := options.TLS.Issue(certs.ClientSpec).Write(dir)
	if err != nil {
		return nil, err
	}
	return clients.NewPDTLS(addrs, files)
}
