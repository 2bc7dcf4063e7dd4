package testbed

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/util/codec"
	pd "github.com/tikv/pd/client"
	"github.com/tikv/pd/client/clients/router"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/clients"
)

// Leaders reads and moves a cluster's leaders through PD, so it is the same for both kinds.
type Leaders struct {
	servers Servers
	pd      pd.Client
	starts  map[string]int // As from firstLeaders.
}

// Leaders connects to PD. Close the result before the cluster.
func (c *Cluster) Leaders() (*Leaders, error) {
	client, err := dialPD(c.PDAddrs(), c.Options)
	if err != nil {
		return nil, err
	}
	starts, err := firstLeaders(context.Background(), client, c.Options)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &Leaders{c.Servers, client, starts}, nil
}

// Close ends the connection to PD.
func (l *Leaders) Close() { l.pd.Close() }

// CountOn returns how many of the clients' regions a store leads, as far as PD knows. A real PD splits
// off a few more, which hold no election until something wakes them.
func (l *Leaders) CountOn(ctx context.Context, store int) (count int, err error) {
	regions, err := allRegions(ctx, l.pd)
	for _, region := range regions {
		if region.Leader.GetStoreId() == l.servers.StoreID(store) && l.isUsed(region.Meta) {
			count++
		}
	}
	return count, err
}

func (l *Leaders) isUsed(region *metapb.Region) bool {
	for start := range l.starts {
		if string(region.StartKey) <= start && (len(region.EndKey) == 0 || start < string(region.EndKey)) {
			return true
		}
	}
	return false
}

// firstLeaders returns the store that first leads each of the clients' regions, by its encoded start key.
func firstLeaders(ctx context.Context, client pd.Client, options Options) (map[string]int, error) {
	prefixes := [][]byte{nil}
	if options.APIV2 {
		if err := retry(ctx, func(ctx context.Context) error {
			keyspace, err := client.LoadKeyspace(ctx, Keyspace)
			id := binary.BigEndian.AppendUint32(nil, keyspace.GetId())[1:]
			prefixes = [][]byte{append([]byte("r"), id...), append([]byte("x"), id...)}
			return err
		}); err != nil {
			return nil, err
		}
	}
	leaders := map[string]int{}
	for _, prefix := range prefixes {
		for index := range options.Regions {
			start := bytes.TrimSuffix(cluster.Key(index, ""), []byte("/"))
			leaders[string(codec.EncodeBytes(nil, slices.Concat(prefix, start)))] = index%Stores + 1
		}
	}
	return leaders, nil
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
