package capture_test

import (
	"cmp"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tikv-sidecar/tests/capture"
	"tikv-sidecar/tests/cluster"
)

// launch starts a process, by default on the path and with the short TTL.
func (e *env) launch(config capture.Config) *capture.Process {
	if config.PD == nil {
		config.PD = e.pd
	}
	config.TTL = cmp.Or(config.TTL, shortTTL)
	process := capture.Start(config)
	e.t.Cleanup(process.Kill)
	return process
}

// start launches a process and waits until it is registered.
func (e *env) start(config capture.Config) *capture.Process {
	e.t.Helper()
	process := e.launch(config)
	e.waitRegistered(process)
	return process
}

// startPair starts an owner and a candidate, on different addresses.
func (e *env) startPair(config capture.Config) []*capture.Process {
	owner := e.start(config)
	e.waitElected(owner)
	config.Address = otherAddress
	return []*capture.Process{owner, e.start(config)}
}

func (e *env) waitRegistered(processes ...*capture.Process) {
	e.t.Helper()
	for _, process := range processes {
		e.NoError(errorOf(process.WaitRegistered(e.ctx)))
	}
}

func (e *env) waitElected(process *capture.Process) {
	e.t.Helper()
	e.waitUntil(process.Config.Name+" is the owner", func() bool { return !process.Latest().Elected.IsZero() })
}

// stopPDUntilLost leaves PD stopped, once the processes have given up their sessions.
func (e *env) stopPDUntilLost(processes ...*capture.Process) {
	e.cluster.StopPD()
	for _, process := range processes {
		e.NoError(process.WaitSessionLost(e.ctx))
	}
}

// register lists a capture by hand, on the shared address. Nothing renews its lease.
func (e *env) register(client *clientv3.Client, layout capture.Layout, ttl int64) capture.Entry {
	e.t.Helper()
	lease, err := client.Grant(e.ctx, ttl)
	e.NoError(err)
	info := capture.Info{ID: uuid.NewString(), Address: sharedAddress, Process: sharedAddress}
	entry := capture.Entry{Info: info, Key: layout.CaptureKey(info.ID), Lease: lease.ID}
	e.NoError(errorOf(client.Put(e.ctx, entry.Key, info.String(), clientv3.WithLease(lease.ID))))
	return entry
}

func (e *env) history() capture.History {
	e.t.Helper()
	history, err := e.watcher.CatchUp(e.ctx)
	e.NoError(err)
	return history
}

// requireOnlyLiving requires that just these processes are listed, and that no ghost ever was.
func (e *env) requireOnlyLiving(processes ...*capture.Process) {
	e.t.Helper()
	history := e.history()
	e.Zero(history.GhostRevisions(), "ghosts in %+v", history)
	e.Zero(history.LivingEvicted(processes...), "evictions in %+v", history)
	e.Len(history.Latest().Entries, len(processes))
	for _, process := range processes {
		e.True(history.Latest().Has(process.Latest().Key), "%s is not listed", process.Config.Name)
	}
}

// requireGhostOnlyIfDirect is the difference that the sidecar makes.
func (e *env) requireGhostOnlyIfDirect(processes ...*capture.Process) {
	e.t.Helper()
	if e.sidecar == nil {
		e.Positive(e.history().GhostRevisions())
	} else {
		e.requireOnlyLiving(processes...)
	}
}

// requireUndisturbed lets more than a TTL of renewals pass, and requires that each process still has
// its first session.
func (e *env) requireUndisturbed(processes ...*capture.Process) {
	e.t.Helper()
	const renewalsPerTTL = 3
	enough := e.calls("LeaseKeepAlive") + (renewalsPerTTL+1)*len(processes)
	e.waitUntil("the leases are renewed", func() bool { return e.calls("LeaseKeepAlive") >= enough })
	for _, process := range processes {
		e.Len(process.Sessions(), 1, process.Config.Name)
		e.True(process.Latest().IsRegistered(), process.Config.Name)
	}
	e.requireOnlyLiving(processes...)
}

func (e *env) isAlive(lease clientv3.LeaseID) bool {
	answer, err := e.etcd.TimeToLive(e.ctx, lease)
	e.NoError(err)
	return answer.TTL >= 0
}

// calls counts the requests of a method that have reached PD.
func (e *env) calls(method string) int {
	return e.cluster.CountPDCalls(cluster.PDCalls{Method: method})
}

// ghostsRemoved reads the sidecar's count, under the given labels.
func (e *env) ghostsRemoved(labels ...string) int {
	metrics, err := e.sidecar.Metrics()
	e.NoError(err)
	return int(metrics.Sum("tikv_sidecar_ghost_captures_removed_total", labels...))
}

// stateOf returns a key's state in /v1/captures, or nothing.
func (e *env) stateOf(key string) string {
	captures, err := e.sidecar.Captures()
	e.NoError(err)
	return captures[key].State
}

// waitHeld also accepts a hold that is over, since a living predecessor can end one between two looks.
func (e *env) waitHeld(process *capture.Process) {
	e.t.Helper()
	e.waitUntil("the registration is held", func() bool { return e.stateOf(process.Latest().Key) != "" })
}
