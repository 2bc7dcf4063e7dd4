package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/health/grpc_health_v1"

	"tikv-sidecar/tests/cluster"
)

var versionAnswer = regexp.MustCompile(`^\{\s*"version":\s*"[^"]+"`)

// getPDVersion asks PD's HTTP API on a new connection. With no TLS configuration it is plaintext.
func (e *env) getPDVersion(transport *http.Transport) error {
	defer transport.CloseIdleConnections()
	url := schemeOf(transport.TLSClientConfig) + e.pdAddrs()[0] + "/pd/api/v1/version"
	request, err := http.NewRequestWithContext(e.ctx, http.MethodGet, url, nil)
	e.NoError(err)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !versionAnswer.Match(body) {
		err = fmt.Errorf("%s %s: %s", response.Proto, response.Status, body)
	}
	return err
}

func TestPDPortCarriesHTTPEtcdAndHealth(t *testing.T) {
	t.Parallel()
	onAnyCluster(t, cluster.Config{}, pdPortCarriesHTTPEtcdAndHealth)
}

func pdPortCarriesHTTPEtcdAndHealth(e *env) {
	e.NoError(e.getPDVersion(&http.Transport{TLSClientConfig: e.clientTLS()}))

	health, err := grpc_health_v1.NewHealthClient(e.wire.PDConn).Check(e.ctx, &grpc_health_v1.HealthCheckRequest{})
	e.NoError(err)
	e.Equal(grpc_health_v1.HealthCheckResponse_SERVING, health.Status)

	etcd, key := e.etcdClient(), e.keyPrefix+"leased"
	lease, err := etcd.Grant(e.ctx, 60)
	e.NoError(err)
	put, err := etcd.Put(e.ctx, key, "value", clientv3.WithLease(lease.ID))
	e.NoError(err)
	events := etcd.Watch(e.ctx, key, clientv3.WithRev(put.Header.Revision+1))
	_, err = etcd.KeepAliveOnce(e.ctx, lease.ID)
	e.NoError(err)
	_, err = etcd.Revoke(e.ctx, lease.ID)
	e.NoError(err)
	seen := <-events
	e.Len(seen.Events, 1)
	e.Equal(clientv3.EventTypeDelete, seen.Events[0].Type)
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
