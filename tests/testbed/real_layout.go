package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pingcap/kvproto/pkg/metapb"
	pd "github.com/tikv/pd/client"
	"github.com/tikv/pd/client/clients/router"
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
	leaders, err := firstLeaders(ctx, client, r.options)
	if err != nil {
		return err
	}
	if err := retry(ctx, func(ctx context.Context) error { return split(ctx, client, leaders) }); err != nil {
		return err
	}
	return placeLeaders(ctx, r, client, func(region *router.Region) int { return leaders[string(region.Meta.StartKey)] })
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
