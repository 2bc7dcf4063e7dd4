package capture_test

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/capture"
)

// TiCDC used to keep the PD addresses that it was started with (pingcap/tiflow#8812).
func TestCaptureOutlivesEveryPDMember(t *testing.T) {
	t.Parallel()
	onBothPaths(t, func(e *env) {
		process := e.start(capture.Config{TTL: 2 * shortTTL})
		e.watcher = e.watch()
		e.replaceEveryMember()
		if e.sidecar == nil {
			e.NoError(process.WaitSessionLost(e.ctx))
			return
		}
		e.writeSome()
		e.requireUndisturbed(process)

		ownURLs := []string{"http://" + e.sidecar.Addr}
		etcdMembers, err := e.dial().MemberList(e.ctx)
		e.NoError(err)
		e.NotEmpty(etcdMembers.Members)
		for _, member := range etcdMembers.Members {
			e.Equal(ownURLs, member.ClientURLs)
			e.NotEmpty(member.Name)
		}
		pdMembers, err := e.bareClient().PD.GetMembers(e.ctx, &pdpb.GetMembersRequest{})
		e.NoError(err)
		for _, member := range append(pdMembers.Members, pdMembers.Leader) {
			e.Equal(ownURLs, member.ClientUrls)
		}
	})
}

func (e *env) replaceEveryMember() {
	founders := e.cluster.PDMembers()
	for range founders {
		e.NoError(errorOf(e.cluster.AddPDMember()))
	}
	e.etcd.SetEndpoints(e.cluster.PDAddrs()...)
	// A real replacement takes minutes, so the sidecar gets the time to ask for the members.
	for range 2 {
		asked := e.calls("GetMembers")
		e.waitUntil("the sidecar has asked for the members", func() bool { return e.sidecar == nil || e.calls("GetMembers") > asked })
	}
	for _, founder := range founders {
		e.writeSome()
		founder.Remove()
	}
}
