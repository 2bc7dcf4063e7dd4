package restart

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
)

func TestReleaseNamesWhoRemainsAndServesThem(t *testing.T) {
	e := newEnv(t, harness.Options{})
	client := e.dial()
	listener, err := client.StoreAddr(e.ctx, 1)
	e.NoError(err)
	stuck := e.stickWrites()

	said, err := e.sidecar.Release(e.ctx, "--wait", "4s")
	e.ErrorContains(err, "exit status 1")
	e.Regexp(`127.0.0.1:\d+ +PD +grpc-go\S+ +/pdpb.PD/GetStore`, said)
	e.Regexp(`store 1 +grpc-go\S+ +/tikvpb.Tikv/BatchCommands`, said)
	stuck.requireAnsweredOnceHealed()
	e.Equal(e.cluster.Store(1).Addr(), e.storeAddr(1))

	e.upgradeBySignal()
	e.Equal(e.cluster.Store(1).Addr(), e.storeAddr(1), "a release outlasts its server")
	_, err = e.sidecar.Release(e.ctx, "--undo")
	e.NoError(err)
	e.Equal(listener, e.storeAddr(1))
}

func TestAClientThatHasLookedAgainHasLeft(t *testing.T) {
	e := newEnv(t, harness.Options{})
	stream := e.openStream()
	e.Nil(stream.ask(e.get(key)))
	_, err := e.sidecar.Release(e.ctx, "--wait", "0")
	e.Error(err)

	for _, each := range e.dialled {
		members, err := each.PD.GetMembers(e.ctx, &pdpb.GetMembersRequest{})
		e.NoError(err)
		e.Len(members.Members, len(e.cluster.PDAddrs()))
		e.Contains(members.Leader.ClientUrls[0], e.cluster.PDLeader().Addr)
	}
	said, err := e.sidecar.Release(e.ctx)
	e.NoError(err)
	e.Contains(said, "No client is left")
	e.Nil(stream.ask(e.get(key)), "a silent stream is still served")
}

func TestReleaseIsRefusedWhereClientsCouldNotFollow(t *testing.T) {
	e := newCluster(t, cluster.Config{})
	e.launch(harness.Options{Args: []string{"--address-map", "tikv.invalid=127.0.0.1"}})
	e.NoError(e.sidecar.WaitReady())
	_, err := e.sidecar.Release(e.ctx)
	e.ErrorContains(err, "address-map is set")
	e.NotEqual(e.cluster.Store(1).Addr(), e.storeAddr(1))
}
