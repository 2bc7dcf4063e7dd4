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

func startCluster(t *testing.T) history.Cluster {
	c, err := cluster.Start(history.ClusterConfig)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return history.Simulated(c)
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
				sidecar, err := harness.Start(harness.Options{PD: options.Cluster.PDAddrs(), Workers: 2})
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, sidecar.Close()) })
				options.Sidecar = sidecar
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
