package history_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/tikv"
	"github.com/tikv/client-go/v2/tikvrpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/history"
)

const seed = 1

func startCluster(t *testing.T) history.Cluster { return history.Simulated(startSimulator(t)) }

func startSidecar(t *testing.T, pd []string) *harness.Sidecar {
	sidecar, err := harness.Start(harness.Options{PD: pd, Workers: 2})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sidecar.Close()) })
	return sidecar
}

func startSimulator(t *testing.T) *cluster.Cluster {
	c, err := cluster.Start(history.ClusterConfig)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func run(t *testing.T, options history.Options) history.Result {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	options.Seed = seed
	result, err := history.Run(ctx, options)
	require.NoError(t, err)
	t.Logf("%+v", result.Progress)
	return result
}

func TestHistoryUnderEveryFaultHasNoViolation(t *testing.T) {
	for _, path := range []string{"direct", "sidecar"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			options := history.Options{Cluster: startCluster(t), Until: func(p history.Progress) bool {
				return p.EveryFault && p.Operations >= 10_000 && p.Commits >= 100 && p.InDoubt > 0
			}}
			if path == "sidecar" {
				options.Sidecar = startSidecar(t, options.Cluster.PDAddrs())
			}
			require.Empty(t, run(t, options).Violations)
		})
	}
}

// wrongRelay passes a command on to its store, and then says that the region was not found.
type wrongRelay struct {
	tikv.Client
	command tikvrpc.CmdType
	lies    *atomic.Int64
}

func (r wrongRelay) SendRequest(ctx context.Context, addr string, request *tikvrpc.Request, timeout time.Duration) (*tikvrpc.Response, error) {
	response, err := r.Client.SendRequest(ctx, addr, request, timeout)
	if err != nil || request.Type != r.command {
		return response, err
	}
	r.lies.Add(1)
	return tikvrpc.GenRegionErrorResp(request, &errorpb.Error{RegionNotFound: &errorpb.RegionNotFound{RegionId: request.RegionId}})
}

func TestRelayThatAnswersASentWriteWithARegionErrorIsCaught(t *testing.T) {
	for command, violation := range map[tikvrpc.CmdType]string{
		tikvrpc.CmdCommit: "a commit reported as failed",
		tikvrpc.CmdRawPut: "is not linearizable",
	} {
		t.Run(command.String(), func(t *testing.T) {
			t.Parallel()
			var lies atomic.Int64
			result := run(t, history.Options{
				Cluster:  startCluster(t),
				NoFaults: true,
				Relay:    func(stores tikv.Client) tikv.Client { return wrongRelay{stores, command, &lies} },
				Until:    func(history.Progress) bool { return lies.Load() >= 300 },
			})
			require.Contains(t, strings.Join(result.Violations, "\n"), violation)
		})
	}
}

// hastyRelay takes every snapshot Get to a follower, and trusts its answer.
type hastyRelay struct {
	tikv.Client
	cluster *cluster.Cluster
}

func (r hastyRelay) SendRequest(ctx context.Context, addr string, request *tikvrpc.Request, timeout time.Duration) (*tikvrpc.Response, error) {
	if request.Type != tikvrpc.CmdGet {
		return r.Client.SendRequest(ctx, addr, request, timeout)
	}
	get, address := *request.Get(), request.Context
	address.Peer, address.ReplicaRead = r.cluster.RegionOf(get.Key).Meta.Peers[1], true
	return r.Client.SendRequest(ctx, r.cluster.Store(address.Peer.StoreId).Addr(), tikvrpc.NewRequest(request.Type, &get, address), timeout)
}

func TestOnlyARelayThatTrustsAFollowerGoesBackInTime(t *testing.T) {
	lagging := func(t *testing.T) *cluster.Cluster {
		c := startSimulator(t)
		c.Store(1).SetFaults(cluster.Faults{ApplyLag: 30 * time.Millisecond})
		return c
	}
	t.Run("hasty relay", func(t *testing.T) {
		c := lagging(t)
		result := run(t, history.Options{
			Cluster: history.Simulated(c), NoFaults: true,
			Relay: func(stores tikv.Client) tikv.Client { return hastyRelay{stores, c} },
			Until: func(p history.Progress) bool { return p.Suspect },
		})
		require.Regexp(t, `went back in time: a (snapshot read|point get) showed \d+, and then a direct point get`, result.Violations[0])
	})
	t.Run("sidecar", func(t *testing.T) {
		c := lagging(t)
		sidecar := startSidecar(t, c.PDAddrs())
		require.NoError(t, sidecar.PinStore(1, "avoided", time.Hour))
		result := run(t, history.Options{
			Cluster: history.Simulated(c), Sidecar: sidecar, NoFaults: true,
			Until: func(history.Progress) bool { return c.CountRequests(cluster.Requests{ReplicaRead: true}) >= 500 },
		})
		require.Empty(t, result.Violations)
	})
}
