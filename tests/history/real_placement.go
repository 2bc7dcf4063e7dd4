package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed"
)

const leaderMoveTime = time.Second

// placement splits regions and moves their leaders. Its client is connected directly.
type placement struct {
	*testbed.Cluster
	client *txnkv.Client
}

// moveLeaders asks for some moves, and again until PD has seen one, since an ill store declines.
func (p placement) moveLeaders(ctx context.Context, random *rand.Rand) error {
	return persist(ctx, "move a leader", func(ctx context.Context) error {
		targets := map[int]uint64{}
		for _, index := range random.Perm(realRegions)[:realRegions/3] {
			store := randomStore(random)
			region, leader, err := p.locate(ctx, index)
			if err == nil && leader.GetStoreId() != p.StoreID(store) && p.TransferLeader(ctx, region, store) == nil {
				targets[index] = p.StoreID(store)
			}
		}
		wait.Sleep(ctx, leaderMoveTime)
		for index, target := range targets {
			if _, leader, _ := p.locate(ctx, index); leader.GetStoreId() == target {
				return nil
			}
		}
		return errors.New("none moved")
	})
}

// returnLeaders asks for the store's first leaders back, as PD would. That is also what turns an old
// hint into a wrong one. Those that fail return after a later fault.
func (p placement) returnLeaders(ctx context.Context, store int) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for index := store - 1; index < realRegions; index += testbed.Stores {
		if region, _, err := p.locate(ctx, index); err == nil {
			p.TransferLeader(ctx, region, store)
		}
	}
}

// split takes a transactional key, since that client could not decode a raw boundary. The region's raw
// keys all stay on its left, under a new region id.
func (p placement) split(ctx context.Context, random *rand.Rand) error {
	return persist(ctx, "split a region", func(ctx context.Context) error {
		key := cluster.Key(random.IntN(realRegions), fmt.Sprint(random.Uint32()))
		_, err := p.client.SplitRegions(ctx, [][]byte{key}, false, nil)
		return err
	})
}

// locate returns the part of one of the first regions that holds its raw keys.
func (p placement) locate(ctx context.Context, index int) (id uint64, leader *metapb.Peer, err error) {
	region, err := p.client.GetPDClient().GetRegion(ctx, cluster.Key(index, ""))
	if err != nil || region == nil {
		return 0, nil, errors.Join(errors.New("PD named no region"), err)
	}
	return region.Meta.GetId(), region.Leader, nil
}
