package e2e

import (
	"context"
	"testing"

	"github.com/pingcap/kvproto/pkg/meta_storagepb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

func (e *env) etcdClient() *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: e.pdAddrs(), TLS: e.clientTLS(), Context: e.ctx, Logger: zap.NewNop()})
	e.NoError(err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

// pdURLs returns the only PD URLs that a client on this path may learn.
func (e *env) pdURLs() (urls []string) {
	for _, addr := range e.pdAddrs() {
		urls = append(urls, schemeOf(e.clientTLS())+addr)
	}
	return urls
}

// The clients run in the cluster's process and the sidecar does not, so the kernel can tell whose
// each connection is. On the direct path the same check must find the clients.
func TestNoClientConnectionBypassesTheSidecar(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{Regions: suiteRegions, TraceConnections: true}, func(e *env) {
		runOperations(e)

		// These make clients look for other addresses: a member sync, a new leader, a dead store.
		etcd, txn := e.etcdClient(), e.txnClient()
		raw, keys := e.warmClient()
		e.NoError(etcd.Sync(e.ctx))
		_, err := etcd.Put(e.ctx, "after-sync", "value")
		e.NoError(err)
		e.cluster.SetPDLeader(e.cluster.PDMembers()[1])
		e.timestamp(txn)
		e.cluster.Store(illStore).Stop()
		e.readBack(raw, keys...)

		servers := map[string]bool{}
		for _, connection := range e.cluster.Connections() {
			servers[connection.Server] = true
			if e.sidecar != nil {
				e.False(connection.FromThisProcess, "a client connected to %s", connection.Server)
			} else if connection.FromThisProcess {
				return
			}
		}
		e.NotNil(e.sidecar, "the check cannot see a direct connection")
		for _, server := range []string{"pd-1", "pd-2", "store 1", "store 2", "store 3", "store 4", "store 5"} {
			e.True(servers[server], "nothing connected to %s", server)
		}
	})
}

func TestMemberListsNameOnlyThePathsOwnAddresses(t *testing.T) {
	t.Parallel()
	onAnyCluster(t, cluster.Config{}, memberListsNameOnlyThePath)
}

func memberListsNameOnlyThePath(e *env) {
	members, err := e.wire.PD.GetMembers(e.ctx, &pdpb.GetMembersRequest{})
	e.NoError(err)
	e.Equal(e.clusterID, members.Header.ClusterId)
	var urls []string
	for _, member := range members.Members {
		urls = append(urls, member.ClientUrls...)
	}
	e.ElementsMatch(e.pdURLs(), urls)
	e.NotEmpty(members.Leader.GetClientUrls())
	e.Subset(e.pdURLs(), members.Leader.ClientUrls)
	e.NotZero(members.Leader.MemberId)
	e.Subset(e.pdURLs(), members.EtcdLeader.GetClientUrls())

	etcd := e.etcdClient()
	e.NoError(etcd.Sync(e.ctx))
	e.ElementsMatch(e.pdURLs(), etcd.Endpoints())
}

func TestStoreListsNameListenersExceptForTiFlash(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	tiflash, err := e.cluster.AddTiFlash()
	e.NoError(err)
	all, err := e.wire.PD.GetAllStores(e.ctx, &pdpb.GetAllStoresRequest{Header: e.wire.Header})
	e.NoError(err)
	e.Len(all.Stores, len(e.cluster.Stores()))
	seen := map[string]bool{}
	for _, got := range all.Stores {
		want := e.cluster.Store(got.Id).Meta()
		if got.Id != tiflash.ID {
			listed := e.stores()[got.Id]
			e.Equal(want.Address, listed.Address)
			e.NotEqual(want.Address, listed.Listen)
			want.Address = listed.Listen
		}
		e.Equal(want.String(), got.String(), "only the address may change")
		e.Equal(got.Address, e.storeAddr(got.Id))
		e.False(seen[got.Address], "two stores share %s", got.Address)
		seen[got.Address] = true
	}
}

func TestRouterRegistryIsHiddenAndOtherKeysAreNot(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		storage := meta_storagepb.NewMetaStorageClient(e.wire.PDConn)
		header := &meta_storagepb.RequestHeader{ClusterId: e.cluster.ID}
		requireEntries := func(prefix string, want int) {
			got, err := storage.Get(e.ctx, &meta_storagepb.GetRequest{
				Header: header, Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)),
			})
			e.NoError(err)
			e.Nil(got.Header.GetError())
			e.Len(got.Kvs, want)
			e.EqualValues(want, got.Count)
		}
		e.NoError(e.cluster.RegisterRouter(e.ctx, e.cluster.PDMembers()[2].URL()))
		_, err := storage.Put(e.ctx, &meta_storagepb.PutRequest{Header: header, Key: []byte("/other/key"), Value: []byte("v")})
		e.NoError(err)

		requireEntries("/other/", 1)
		if e.sidecar == nil {
			requireEntries(e.cluster.RouterRegistryPrefix(), 1)
		} else {
			requireEntries(e.cluster.RouterRegistryPrefix(), 0)
		}
	})
}

func withHeader(ctx context.Context, name, value string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, name, value)
}

func TestStoreForwardingReachesTheRealAddress(t *testing.T) {
	t.Parallel()
	forEachTransport(t, func(t *testing.T, transport wire.Transport) {
		onBothPaths(t, cluster.Config{}, func(e *env) {
			key := cluster.Key(0, "forwarded")
			ctx := withHeader(e.ctx, "tikv-forwarded-host", e.storeAddr(illStore))
			got := e.attempt(ctx, e.storeAddr(followerStore), transport, wire.RawPut(e.atIllStore(key), key, "v"))
			e.requireServed(got)
			e.Equal(1, e.cluster.CountRequests(cluster.Requests{Store: illStore, Forwarded: true}))
			e.Equal([]string{e.cluster.Store(illStore).Addr()}, e.cluster.ForwardTargets())
		})
	})
}

func TestPDForwardingNeverNamesTheSidecar(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{}, func(e *env) {
		_, err := e.wire.StoreAddr(withHeader(e.ctx, "pd-forwarded-host", e.pdURLs()[0]), illStore)
		e.NoError(err)
		e.Subset([]string{e.cluster.PDLeader().URL()}, e.cluster.ForwardTargets())
	})
}
