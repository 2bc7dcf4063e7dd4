package cluster_test

import (
	"math"
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
)

// JuiceFS reads at the maximum timestamp right after a commit, and must not miss it.
func TestLatestReadPassesOnlyATwoPhasePrimaryLock(t *testing.T) {
	f := start(t, cluster.Config{})
	for name, async := range map[string]bool{"two-phase": false, "async": true} {
		primary := cluster.Key(0, name)
		address := f.RequestContext(primary, 1)
		f.Nil(f.send(tikvrpc.NewRequest(tikvrpc.CmdPrewrite, &kvrpcpb.PrewriteRequest{
			Mutations:   []*kvrpcpb.Mutation{{Key: primary, Value: primary}},
			PrimaryLock: primary, StartVersion: 10, UseAsyncCommit: async,
		}, address)))
		get := &kvrpcpb.GetRequest{Key: primary, Version: math.MaxUint64}
		response, err := f.try(f.ctx, tikvrpc.NewRequest(tikvrpc.CmdGet, get, address))
		f.NoError(err)
		f.Equal(async, response.Resp.(*kvrpcpb.GetResponse).GetError().GetLocked() != nil, name)
	}
}
