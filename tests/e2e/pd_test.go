package e2e

import (
	"io"
	"net/http"
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/health/grpc_health_v1"

	"tikv-sidecar/tests/cluster"
)

func TestPDPortCarriesHTTPEtcdAndHealth(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		response, err := http.Get(e.pdURLs()[0] + "/pd/api/v1/version")
		e.NoError(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		e.NoError(err)
		e.JSONEq(`{"version":"v8.5.0"}`, string(body))

		health, err := grpc_health_v1.NewHealthClient(e.wire.PDConn).Check(e.ctx, &grpc_health_v1.HealthCheckRequest{})
		e.NoError(err)
		e.Equal(grpc_health_v1.HealthCheckResponse_SERVING, health.Status)

		etcd := e.etcdClient()
		lease, err := etcd.Grant(e.ctx, 60)
		e.NoError(err)
		put, err := etcd.Put(e.ctx, "leased", "value", clientv3.WithLease(lease.ID))
		e.NoError(err)
		events := etcd.Watch(e.ctx, "leased", clientv3.WithRev(put.Header.Revision+1))
		_, err = etcd.KeepAliveOnce(e.ctx, lease.ID)
		e.NoError(err)
		_, err = etcd.Revoke(e.ctx, lease.ID)
		e.NoError(err)
		seen := <-events
		e.Len(seen.Events, 1)
		e.Equal(clientv3.EventTypeDelete, seen.Events[0].Type)
	})
}

func TestTransactionsGoOnAfterThePDLeaderChanges(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*cluster.Cluster){
		"handed over": func(c *cluster.Cluster) { c.SetPDLeader(c.PDMembers()[2]) },
		"killed":      func(c *cluster.Cluster) { c.PDLeader().Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBothPaths(t, cluster.Config{}, func(e *env) {
				client := e.txnClient()
				e.commitAs("2pc", e.begin(client), "before", keysIn(0, 1)...)
				before := e.timestamp(client)

				change(e.cluster)
				e.Greater(e.timestamp(client), before)
				e.commitAs("2pc", e.begin(client), "after", keysIn(10, 14)...) // Regions that are not cached.
				e.requireCommitted(client, "before", keysIn(0, 1)...)
				e.Positive(e.cluster.CountPDCalls(cluster.PDCalls{Member: e.cluster.PDLeader().Name, Method: "Tso"}))
			})
		})
	}
}

// An old leader goes on answering such a stream, and a client that knows one URL would never leave.
func TestQueryRegionStreamDoesNotStayOnAFormerLeader(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	key := cluster.Key(3, "key")
	query := func(stream pdpb.PD_QueryRegionClient) error {
		stream.Send(&pdpb.QueryRegionRequest{Header: e.wire.Header, Keys: [][]byte{key}})
		response, err := stream.Recv()
		if err == nil {
			e.Equal([]uint64{e.cluster.RegionOf(key).Meta.Id}, response.KeyIdMap)
		}
		return err
	}
	stream, err := e.wire.PD.QueryRegion(e.ctx)
	e.NoError(err)
	e.NoError(query(stream))

	successor := e.cluster.PDMembers()[1]
	e.cluster.SetPDLeader(successor)
	e.waitUntil("queries reach the new leader", func() bool {
		if query(stream) != nil {
			stream, err = e.wire.PD.QueryRegion(e.ctx)
			e.NoError(err)
		}
		return e.cluster.CountPDCalls(cluster.PDCalls{Member: successor.Name, Method: "QueryRegion"}) > 0
	})
}
