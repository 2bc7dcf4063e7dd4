package links

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/util/codec"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
)

func TestMain(m *testing.M) {
	network.Isolate()
	os.Exit(m.Run())
}

func TestForgottenConnectionsAreDroppedAndTheirStoreIsNotBlamed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := testbed.Start(ctx, testbed.Options{Regions: 3})
	require.NoError(t, err)
	defer c.Close()
	if c.Link.Usable() != nil {
		t.Skip(c.Link.Usable())
	}
	sidecar, err := harness.Start(harness.Options{PD: c.PDAddrs()})
	require.NoError(t, err)
	sidecar.CloseAfter(t)
	key := cluster.Key(0, "key")
	direct, err := clients.NewRaw(c.PDAddrs())
	require.NoError(t, err)
	defer direct.Close()
	require.NoError(t, direct.Put(ctx, key, key))

	region, err := direct.GetPDClient().GetRegion(ctx, codec.EncodeBytes(nil, key))
	require.NoError(t, err)
	address := kvrpcpb.Context{RegionId: region.Meta.Id, RegionEpoch: region.Meta.RegionEpoch, Peer: region.Leader}
	proxied := wire.New(sidecar.Addr, direct.ClusterID())
	defer proxied.Close()
	listener, err := proxied.StoreAddr(ctx, c.StoreID(1))
	require.NoError(t, err)
	_, err = proxied.Send(ctx, listener, wire.Unary, wire.RawGet(address, key))
	require.NoError(t, err)
	require.NoError(t, wait.Until(ctx, "the probes have a connection", func() bool {
		metrics, _ := sidecar.Metrics()
		return metrics.Sum("tikv_sidecar_probes_total", "store", "1", "result", "ok") > 0
	}))

	c.Link.Forget(c.StoreAddr(1))
	writing := make(chan error, 1)
	go func() {
		_, err := proxied.Send(ctx, listener, wire.Unary, wire.RawPut(address, key, "lost"))
		writing <- err
	}()
	read, err := proxied.Send(ctx, listener, wire.Unary, wire.RawGet(address, key))
	require.NoError(t, err, "a read is sent again")
	require.Equal(t, key, read.Resp.(*kvrpcpb.RawGetResponse).Value)
	// By the kernel, as client-go's own would be, and not after the much longer wait for a ping.
	require.ErrorContains(t, <-writing, "Connection timed out; the call's outcome is unknown")
	require.Empty(t, sidecar.Ejections())

	value, err := direct.Get(ctx, key)
	require.NoError(t, err, "a direct client gets over it too")
	require.Equal(t, key, value)
}
