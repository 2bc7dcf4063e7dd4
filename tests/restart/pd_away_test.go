package restart

import (
	"testing"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) stopPD() {
	for _, member := range e.cluster.PDMembers() {
		member.Stop()
	}
}

func (e *env) startPD() {
	for _, member := range e.cluster.PDMembers() {
		e.NoError(member.Start())
	}
}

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

			e.stopPD()
			restart(e)
			// The client may want PD after a broken call, so this is a single request to the old port.
			e.Nil(e.regionError(e.dial().Send(e.ctx, addr, wire.Batch, e.get(key))))

			e.startPD()
			e.NoError(e.sidecar.WaitReady())
			value, err := client.Get(e.ctx, key)
			e.NoError(err)
			e.Equal(key, value)
		})
	}
}
