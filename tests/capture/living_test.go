package capture_test

import (
	"testing"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/capture"
)

func TestLivingProcessesWithOneAddressAreBothKept(t *testing.T) {
	t.Parallel()
	for name, pathOfFirst := range map[string]func(*env) []string{
		"behind one sidecar":  func(e *env) []string { return e.pd },
		"behind two sidecars": func(e *env) []string { return []string{e.startSidecar().Addr} },
		"one direct":          func(e *env) []string { return e.cluster.PDAddrs() },
	} {
		t.Run(name, func(t *testing.T) {
			e := newSidecarEnv(t)
			first := e.start(capture.Config{Name: "first", PD: pathOfFirst(e)})
			second := e.start(capture.Config{Name: "second"})
			e.requireUndisturbed(first, second)
			e.Zero(e.calls("LeaseRevoke"))
			e.Zero(e.ghostsRemoved())
		})
	}
}

func TestProcessesWithOneAddressThatStartTogetherDoNotWaitForEachOther(t *testing.T) {
	e := newSidecarEnv(t)
	var processes []*capture.Process
	for _, name := range []string{"first", "second", "third"} {
		processes = append(processes, e.launch(capture.Config{Name: name}))
	}
	e.waitRegistered(processes...)
	e.requireUndisturbed(processes...)
}

func TestProcessesWithOneAddressBothReturnAfterAPDRestart(t *testing.T) {
	e := newSidecarEnv(t)
	first, second := e.start(capture.Config{Name: "first"}), e.start(capture.Config{Name: "second"})
	e.stopPDUntilLost(first, second)
	e.NoError(e.cluster.StartPD())
	e.waitRegistered(first, second)
	e.requireOnlyLiving(first, second)
}

func TestLivingProcessIsKeptThroughAShortOutageDuringAHold(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*env){
		"of PD": func(e *env) {
			e.cluster.StopPD()
			e.NoError(e.cluster.StartPD())
		},
		"of the sidecar": (*env).restartSidecar,
	} {
		t.Run(name, func(t *testing.T) {
			e := newSidecarEnv(t)
			first := e.start(capture.Config{Name: "first", TTL: 2 * shortTTL})
			second := e.launch(capture.Config{Name: "second", TTL: 2 * shortTTL})
			e.waitHeld(second)
			outage(e)
			e.waitRegistered(second)
			e.requireUndisturbed(first, second)
			e.Zero(e.calls("LeaseRevoke"))
		})
	}
}

// A process whose lease the sidecar has never seen granted may renew it anywhere.
func TestLeaseThatWasGrantedElsewhereIsNotRevoked(t *testing.T) {
	e := newSidecarEnv(t)
	living := e.start(capture.Config{Name: "first", PD: e.cluster.PDAddrs()})
	entry := e.history().Latest().Entries[0]
	e.NoError(errorOf(e.dial().Put(e.ctx, entry.Key, entry.Info.String(), clientv3.WithLease(entry.Lease))))
	e.requireUndisturbed(living)
	e.requireUndisturbed(living, e.start(capture.Config{Name: "second"}))
}

func TestRepeatedRegistrationDoesNotEvictItself(t *testing.T) {
	e := newSidecarEnv(t)
	e.cluster.LoseNextEtcdReply("Put")
	e.requireUndisturbed(e.start(capture.Config{}))
	e.Equal(2, e.calls("Put"))
}

func TestOperatorsDeleteDoesNotLeadToARevoke(t *testing.T) {
	e := newSidecarEnv(t)
	first := e.start(capture.Config{Name: "first"})
	e.waitElected(first)
	e.NoError(errorOf(e.dial().Delete(e.ctx, first.Latest().Key)))
	second := e.start(capture.Config{Name: "second"})
	e.requireUndisturbed(second)
	e.Zero(e.calls("LeaseRevoke"))
	e.Len(first.Sessions(), 1)
	e.Zero(second.Latest().Elected, "the first is still the owner")
}

func TestNoOtherKeyOrLeaseIsTouched(t *testing.T) {
	e := newSidecarEnv(t)
	client := e.dial()
	// Each has the ghost's address, or its prefix, and a lease that is silent at the sidecar.
	bystanders := map[string]string{
		"/topology/ticdc/" + sharedAddress:                 sharedAddress,
		"/tidb/server/info/" + uuid.NewString():            sharedAddress,
		"/tidb/cdc/task/status/" + uuid.NewString():        sharedAddress,
		"/tidb/cdcx/capture/" + uuid.NewString():           sharedAddress,
		capture.ClusterLayout.CaptureKey(uuid.NewString()): sharedAddress,
		capture.FlatLayout.CaptureKey(uuid.NewString()):    otherAddress,
	}
	for key, address := range bystanders {
		lease, err := client.Grant(e.ctx, shortTTL)
		e.NoError(err)
		e.NoError(errorOf(client.Put(e.ctx, key, capture.Info{Address: address, Process: key}.String(), clientv3.WithLease(lease.ID))))
		e.NoError(errorOf(e.etcd.KeepAlive(e.ctx, lease.ID)))
	}
	for range 2 {
		e.start(capture.Config{}).Kill()
	}
	e.start(capture.Config{})

	e.Zero(e.history().GhostRevisions())
	for key := range bystanders {
		found, err := e.etcd.Get(e.ctx, key)
		e.NoError(err)
		e.Len(found.Kvs, 1, key)
		e.EqualValues(1, found.Kvs[0].Version, key)
	}
}

func TestOddValuesUnderTheCapturePrefixPassUnchanged(t *testing.T) {
	e := newSidecarEnv(t)
	client := e.dial()
	values := []string{"", "not JSON", `{"address":`, `{"address":7}`, `{"address":""}`, `{"id":"a"}`, `{"id":"b"}`, "\xff\x00"}
	var puts errgroup.Group
	for _, value := range values {
		lease, err := client.Grant(e.ctx, longTTL)
		e.NoError(err)
		puts.Go(func() error {
			return errorOf(client.Put(e.ctx, capture.FlatLayout.CaptureKey(uuid.NewString()), value, clientv3.WithLease(lease.ID)))
		})
	}
	e.NoError(puts.Wait())
	e.start(capture.Config{})
	found, err := e.etcd.Get(e.ctx, capture.FlatLayout.CaptureKey(""), clientv3.WithPrefix())
	e.NoError(err)
	var stored []string
	for _, pair := range found.Kvs {
		stored = append(stored, string(pair.Value))
	}
	e.Subset(stored, values)
	e.Len(stored, len(values)+1)
}

// A client that also has a direct PD address leaves the sidecar with silence on a living lease.
func TestLeaseThatIsRenewedElsewhereIsKept(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"wait", "revoke"} {
		t.Run(rule, func(t *testing.T) {
			e := newSidecarEnv(t, "--ghost-captures", rule)
			client := e.dial()
			living := e.register(client, capture.FlatLayout, shortTTL)
			renewals, err := e.etcd.KeepAlive(e.ctx, living.Lease)
			e.NoError(err)
			for range 7 { // At three to a TTL, the silence is then long enough to count as a lapse.
				e.NotNil(<-renewals)
			}
			// A new leader of etcd extends every lease, as it would a ghost's.
			e.cluster.StopPD()
			e.NoError(e.cluster.StartPD())
			e.start(capture.Config{Name: "second"})
			e.True(e.history().Latest().Has(living.Key))
			e.Zero(e.calls("LeaseRevoke"))
			e.NoError(errorOf(client.KeepAliveOnce(e.ctx, living.Lease)), "it can still be renewed through the sidecar")
		})
	}
}

// Its holder has carried on, so the clean-up was somebody else's.
func TestFailedCleanUpIsForgottenOnceTheLeaseIsRenewed(t *testing.T) {
	t.Parallel()
	for how, cleanUp := range cleanUps {
		t.Run(how, func(t *testing.T) {
			e := newSidecarEnv(t)
			first := e.start(capture.Config{Name: "first", TTL: 2 * shortTTL})
			e.failCleanUp(e.dial(), cleanUp, e.history().Latest().Entries[0])
			renewed := e.calls("LeaseKeepAlive")
			e.waitUntil("the lease is renewed", func() bool { return e.calls("LeaseKeepAlive") > renewed+1 })
			e.requireOnlyLiving(first, e.start(capture.Config{Name: "second"}))
		})
	}
}
