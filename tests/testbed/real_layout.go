package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/util/codec"
	pd "github.com/tikv/pd/client"
	"github.com/tikv/pd/client/clients/router"

	"tikv-sidecar/tests/cluster"
)

// layOut gives a new cluster the regions and leaders that the simulator starts with.
func (r *realServers) layOut(ctx context.Context) error {
	client, err := dialPD(r.PDAddrs(), r.options)
	if err != nil {
		return err
	}
	defer client.Close()
	// Replicas are added first, while there are few regions to send snapshots of.
	if err := retry(ctx, func(ctx context.Context) error { return checkReplicated(ctx, client) }); err != nil {
		return err
	}
	prefixes, err := r.keyPrefixes(ctx, client)
	if err != nil {
		return err
	}
	leaders := map[string]int{} // By each region's start key.
	for _, prefix := range prefixes {
		for index := range r.options.Regions {
			start := bytes.TrimSuffix(cluster.Key(index, ""), []byte("/"))
			if prefix == nil && index == 0 {
				leaders[""] = 1
			} else {
				leaders[string(codec.EncodeBytes(nil, slices.Concat(prefix, start)))] = index%Stores + 1
			}
		}
	}
	if err := retry(ctx, func(ctx context.Context) error { return split(ctx, client, leaders) }); err != nil {
		return err
	}
	return placeLeaders(ctx, r, client, func(region *router.Region) int { return leaders[string(region.Meta.StartKey)] })
}

// keyPrefixes is what TiKV puts before the clients' keys.
func (r *realServers) keyPrefixes(ctx context.Context, client pd.Client) (prefixes [][]byte, err error) {
	if !r.options.APIV2 {
		return [][]byte{nil}, nil
	}
	err = retry(ctx, func(ctx context.Context) error {
		keyspace, err := client.LoadKeyspace(ctx, Keyspace)
		id := keyspace.GetId()
		prefixes = [][]byte{{'r', byte(id >> 16), byte(id >> 8), byte(id)}, {'x', byte(id >> 16), byte(id >> 8), byte(id)}}
		return err
	})
	return prefixes, err
}

func checkReplicated(ctx context.Context, client pd.Client) error {
	regions, err := allRegions(ctx, client)
	if err != nil {
		return err
	}
	for _, region := range regions {
		learns := slices.ContainsFunc(region.Meta.Peers, func(peer *metapb.Peer) bool { return peer.Role != metapb.PeerRole_Voter })
		if len(region.Meta.Peers) < Stores || learns {
			return fmt.Errorf("region %d has no voter on some store", region.Meta.Id)
		}
	}
	return nil
}

// split asks for the regions that are missing, and succeeds when none is.
func split(ctx context.Context, client pd.Client, starts map[string]int) error {
	regions, err := allRegions(ctx, client)
	if err != nil {
		return err
	}
	var missing [][]byte
	for start := range starts {
		if !slices.ContainsFunc(regions, func(region *router.Region) bool { return string(region.Meta.StartKey) == start }) {
			missing = append(missing, []byte(start))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.SortFunc(missing, bytes.Compare)
	_, err = client.SplitRegions(ctx, missing)
	return errors.Join(fmt.Errorf("%d regions are yet to be split off", len(missing)), err)
}
