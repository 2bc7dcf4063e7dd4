package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/oracle"
	pd "github.com/tikv/pd/client"
	"github.com/tikv/pd/client/opt"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
)

// openTimestamps returns a function that asks for one timestamp, always on the same stream.
func (e *env) openTimestamps(ctx context.Context, client pdpb.PDClient) func() (uint64, error) {
	stream, openErr := client.Tso(ctx)
	return func() (uint64, error) {
		if openErr != nil {
			return 0, openErr
		}
		stream.Send(&pdpb.TsoRequest{Header: e.wire.Header, Count: 1}) // A failure shows its cause in Recv.
		response, err := stream.Recv()
		return oracle.ComposeTS(response.GetTimestamp().GetPhysical(), response.GetTimestamp().GetLogical()), err
	}
}

// tryTimestamp never looks for another member, and never makes a new connection by itself.
func (e *env) tryTimestamp() (uint64, error) {
	ctx, cancel := context.WithTimeout(e.ctx, 3*time.Second)
	defer cancel()
	return e.openTimestamps(ctx, e.wire.PD)()
}

func (e *env) waitForTimestamp() (ts uint64) {
	e.t.Helper()
	e.waitUntil("a timestamp comes", func() bool {
		var err error
		ts, err = e.tryTimestamp()
		return err == nil
	})
	return ts
}

var pdLeaderChanges = map[string]func(*cluster.Cluster){
	"handed over": func(c *cluster.Cluster) { c.SetPDLeader(c.PDMembers()[2]) },
	"killed":      func(c *cluster.Cluster) { c.PDLeader().Stop() },
	"silent":      func(c *cluster.Cluster) { c.PDLeader().SetSilent(true) },
	"isolated": func(c *cluster.Cluster) {
		c.PDLeader().Isolate()
		c.SetPDLeader(c.PDMembers()[2])
	},
}

func TestTransactionsGoOnAfterThePDLeaderChanges(t *testing.T) {
	t.Parallel()
	forEachCase(t, pdLeaderChanges, func(t *testing.T, change func(*cluster.Cluster)) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			client := e.txnClient()
			e.commitAs("2pc", e.begin(client), "before", e.keysIn(0, 1)...)
			before := e.timestamp(client)

			change(e.cluster)
			e.Greater(e.timestamp(client), before)
			e.commitAs("2pc", e.begin(client), "after", e.keysIn(10, 14)...) // Regions that are not cached.
			e.requireCommitted(client, "before", e.keysIn(0, 1)...)
			e.Positive(e.cluster.CountPDCalls(cluster.PDCalls{Member: e.cluster.PDLeader().Name, Method: "Tso"}))
		})
	})
}

func TestFormerPDLeaderIsLeftWithoutTheClientsHelp(t *testing.T) {
	t.Parallel()
	forEachCase(t, pdLeaderChanges, func(t *testing.T, change func(*cluster.Cluster)) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			before := e.waitForTimestamp()
			change(e.cluster)
			if e.sidecar == nil {
				_, err := e.tryTimestamp()
				e.Error(err)
				return
			}
			e.Greater(e.waitForTimestamp(), before)
			e.storeAddr(illStore)
			e.requireNobodyDoubted()
		})
	})
}

func TestLeaderlessPDIsNotPesteredAndCachedReadsGoOn(t *testing.T) {
	t.Parallel()
	const window = 5 * time.Second
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		ownLookups := func() int {
			return e.cluster.CountPDCalls(cluster.PDCalls{Method: "GetMembers", Agent: sidecarAgent})
		}
		// Each refusal could prompt the sidecar to look for the leader.
		lookupsUnderLoad := func() int {
			before := ownLookups()
			for end := time.Now().Add(window); time.Now().Before(end); e.pause(25 * time.Millisecond) {
				e.Zero(e.readBack(client, keys...))
				e.tryTimestamp()
				e.wire.PD.GetMembers(e.ctx, &pdpb.GetMembersRequest{})
			}
			return ownLookups() - before
		}
		usual := lookupsUnderLoad()
		e.cluster.SetPDLeader(nil)
		began := time.Now()
		leaderless := lookupsUnderLoad()
		e.LessOrEqual(leaderless-usual, allowance(len(e.cluster.PDMembers()), 1, began), "usually %d", usual)

		e.cluster.SetPDLeader(e.cluster.PDMembers()[0])
		e.waitForTimestamp()
	})
}

func TestTimestampsAreForwardedToAPDLeaderBehindACutLink(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, err := pd.NewClientWithContext(e.ctx, e.pdAddrs(), pd.SecurityOption{}, opt.WithForwardingOption(true))
		e.NoError(err)
		defer client.Close()
		var last uint64
		requireRising := func() {
			e.waitUntil("a timestamp comes", func() bool {
				physical, logical, err := client.GetTS(e.ctx)
				if err == nil {
					e.Greater(oracle.ComposeTS(physical, logical), last)
					last = oracle.ComposeTS(physical, logical)
				}
				return err == nil
			})
		}
		requireRising()
		cutOff := e.cluster.PDMembers()[1]
		cutOff.SetLinkCut(true)
		e.cluster.SetPDLeader(cutOff)
		if e.sidecar == nil {
			// The client forwards once a connection fails, and a silent one does not.
			_, _, err := client.GetTS(e.ctx)
			e.Error(err)
			_, err = e.openTimestamps(withHeader(e.ctx, "pd-forwarded-host", cutOff.URL()), e.wire.PD)()
			e.NoError(err, "a follower must be able to forward")
			return
		}
		requireRising()

		const timestamps = 20
		before := e.cluster.CountPDCalls(cluster.PDCalls{Method: "Tso"})
		for range timestamps {
			requireRising()
		}
		e.GreaterOrEqual(e.cluster.CountPDCalls(cluster.PDCalls{Method: "Tso"}), before+timestamps, "a timestamp was cached")
		e.Equal([]string{cutOff.URL()}, e.cluster.ForwardTargets())
	})
}

func TestStalledPDLeadersErrorsAreRelayedAndBlameNoStore(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		client, keys := e.warmClient()
		e.cluster.PDLeader().SetStalled(true)
		for range 50 {
			_, err := e.tryTimestamp()
			e.Equal(codes.Unknown, status.Code(err))
			e.ErrorContains(err, "timestamp in memory isn't initialized")
			e.Zero(e.readBack(client, keys...))
			e.pause(wait.PollInterval)
		}
		e.requireNobodyEjected()
		e.requireNoIntervention()
		e.cluster.PDLeader().SetStalled(false)
		e.waitForTimestamp()
	})
}

// PD closes a connection at the third ping that it objects to.
func TestIdleTimestampStreamOutlastsPings(t *testing.T) {
	t.Parallel()
	const pingPeriod, pings = 10 * time.Second, 4
	onBothPaths(t, cluster.Config{}, func(e *env) {
		conn, err := grpc.NewClient(e.pdAddrs()[0], grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingPeriod}))
		e.NoError(err)
		defer conn.Close()
		next := e.openTimestamps(e.ctx, pdpb.NewPDClient(conn))
		_, err = next()
		e.NoError(err)
		dials := e.cluster.CountDials(e.cluster.PDLeader().Name)

		e.pause(pings*pingPeriod + time.Second)
		_, err = next()
		e.NoError(err)
		e.Equal(dials, e.cluster.CountDials(e.cluster.PDLeader().Name), "a connection to PD was closed and made again")
	})
}
