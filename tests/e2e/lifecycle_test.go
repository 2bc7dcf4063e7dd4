package e2e

import (
	"net/http"
	"testing"

	"tikv-sidecar/tests/cluster"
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

func (e *env) storeAddrs() map[uint64]string {
	addrs := map[uint64]string{}
	for _, store := range e.cluster.Stores() {
		addrs[store.ID] = e.storeAddr(store.ID)
	}
	return addrs
}

func TestSidecarMayStartBeforePD(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, cluster.Config{})
	e.stopPD()
	e.launchSidecar("enforce")
	e.NoError(e.sidecar.WaitAlive())
	status, _, err := e.sidecar.Get("/readyz")
	e.NoError(err)
	e.NotEqual(http.StatusOK, status)

	e.startPD()
	e.NoError(e.sidecar.WaitReady())
	client, keys := e.warmClient()
	e.readBack(client, keys...)
}

func TestRestartedSidecarKeepsItsPorts(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	// With store 2 gone, handing out ports afresh would not give the same map by luck.
	_, err := e.cluster.AddStore()
	e.NoError(err)
	before := e.storeAddrs()
	e.NoError(e.cluster.Store(2).Remove())
	delete(before, 2)
	client, keys := e.warmClient()

	e.NoError(e.sidecar.Stop())
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitReady())
	e.redial()
	for id, addr := range before {
		e.Equal(addr, e.storeAddr(id), "store %d", id)
	}
	e.readBack(client, keys...)
}

// The kill leaves no time to save anything, so the map must have been on disk already.
func TestKilledSidecarServesItsPortsWhilePDIsAway(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	before := e.storeAddrs()
	e.sidecar.Kill()
	e.stopPD()
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitAlive())

	e.redial()
	for id, addr := range before {
		key := e.cluster.KeysLedBy(id)[0]
		got := e.attempt(e.ctx, addr, wire.Batch, wire.RawPut(e.cluster.RequestContext(key, id), key, "v"))
		e.True(got.served(), "store %d: %v", id, got)
	}

	e.startPD()
	e.waitUntil("PD answers again", func() bool {
		_, err := e.wire.StoreAddr(e.ctx, illStore)
		return err == nil
	})
	e.Equal(before, e.storeAddrs())
}
