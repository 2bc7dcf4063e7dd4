package restart

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

func TestTheStoresPortsServeAfterARestartWhilePDIsAway(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]func(*env){
		"kill": func(e *env) {
			e.sidecar.Kill()
			e.NoError(e.sidecar.Relaunch())
			e.NoError(e.sidecar.WaitAlive())
		},
		"upgrade": (*env).upgrade,
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, harness.Options{})
			client, err := clients.NewRaw([]string{e.sidecar.Addr})
			e.NoError(err)
			defer client.Close()
			e.NoError(client.Put(e.ctx, key, key))
			addr := e.storeAddr(1)

			e.cluster.StopPD()
			restart(e)
			// The client may want PD after a broken call, so this is a single request to the old port.
			e.Nil(e.regionError(e.dial().Send(e.ctx, addr, wire.Batch, e.get(key))))

			e.NoError(e.cluster.StartPD())
			pd := e.dial()
			e.waitUntil("the sidecar has found PD again", func() bool {
				_, err := pd.PD.GetRegion(e.ctx, &pdpb.GetRegionRequest{Header: pd.Header, RegionKey: key})
				return err == nil
			})
			value, err := client.Get(e.ctx, key)
			e.NoError(err)
			e.Equal(key, value)
		})
	}
}
