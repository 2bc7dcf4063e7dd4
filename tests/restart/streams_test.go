package restart

import (
	"fmt"
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/oracle"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tikv-sidecar/tests/capture"
	"tikv-sidecar/tests/cdc"
	"tikv-sidecar/tests/harness"
)

func TestTimestampsGoOnRisingOnTheSameConnection(t *testing.T) {
	inEachMode(t, func(e *env) {
		client := e.dial()
		var last uint64
		for range 3 {
			call, err := client.PD.Tso(e.ctx)
			e.NoError(err)
			e.NoError(call.Send(&pdpb.TsoRequest{Header: client.Header, Count: 1}))
			response, err := call.Recv()
			e.NoError(err)
			ts := oracle.ComposeTS(response.Timestamp.Physical, response.Timestamp.Logical)
			e.Greater(ts, last)
			last = ts

			e.upgrade()
			_, err = call.Recv()
			e.requireUnavailable(err)
		}
	})
}

func (e *env) dialEtcd(addrs ...string) *clientv3.Client {
	client, err := capture.Dial(e.ctx, addrs)
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

func TestAnEtcdWatchMissesNothing(t *testing.T) {
	e := newEnv(t, harness.Options{})
	direct := e.dialEtcd(e.cluster.PDAddrs()...)
	watch := e.dialEtcd(e.sidecar.Addr).Watch(e.ctx, "watched", clientv3.WithCreatedNotify())
	e.True((<-watch).Created)

	var written, seen []string
	write := func() {
		written = append(written, fmt.Sprint(len(written)))
		_, err := direct.Put(e.ctx, "watched", written[len(written)-1])
		e.NoError(err)
	}
	for range 2 {
		upgraded := make(chan error, 1)
		go func() { upgraded <- e.sidecar.Upgrade() }()
		for len(upgraded) == 0 {
			write()
		}
		e.NoError(<-upgraded)
		write()
		for len(seen) < len(written) {
			response, open := <-watch
			e.True(open, "the watch ended")
			e.NoError(response.Err())
			for _, event := range response.Events {
				seen = append(seen, string(event.Kv.Value))
			}
		}
	}
	e.Equal(written, seen)
}

func TestAnEtcdLeaseIsStillRenewed(t *testing.T) {
	const ttl = 10 // TiCDC's. The client renews at a third of it.
	e := newEnv(t, harness.Options{})
	client := e.dialEtcd(e.sidecar.Addr)
	lease, err := client.Grant(e.ctx, ttl)
	e.NoError(err)
	_, err = client.Put(e.ctx, "leased", "value", clientv3.WithLease(lease.ID))
	e.NoError(err)
	renewals, err := client.KeepAlive(e.ctx, lease.ID)
	e.NoError(err)
	e.NotNil(<-renewals)

	e.upgrade()
	for len(renewals) > 0 {
		<-renewals
	}
	e.NotNil(<-renewals, "the client gave the lease up")
	response, err := client.Get(e.ctx, "leased")
	e.NoError(err)
	e.Len(response.Kvs, 1)
}

func TestAChangeFeedLosesNoEvent(t *testing.T) {
	t.Parallel()
	for _, model := range []cdc.Model{cdc.Legacy, cdc.Current} {
		t.Run(string(model), func(t *testing.T) {
			const regions = 20
			e := newEnv(t, harness.Options{})
			startTS := e.cluster.Now()
			writer := cdc.StartWriter(e.cluster, regions)
			defer writer.Stop()
			client, err := cdc.Start(e.ctx, model, []string{e.sidecar.Addr}, startTS)
			e.NoError(err)
			defer client.Close()

			for _, event := range []func(){e.upgrade, e.switchTo("passthrough"), e.upgrade, e.switchTo("enforce")} {
				event()
				e.NoError(client.WaitResolved(e.ctx, e.cluster.Now()))
			}
			audit, err := client.Audit(e.ctx, writer)
			e.NoError(err)
			e.Positive(audit.Committed)
			e.Equal(cdc.Audit{Committed: audit.Committed}, audit)
		})
	}
}
