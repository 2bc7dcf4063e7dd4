package cluster_test

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/cluster"
	_ "tikv-sidecar/tests/harness/clients" // It silences client-go's log.
)

func TestClientsOfAKeyspaceKeepRawAndTransactionalKeysApart(t *testing.T) {
	const keyspace, regions = "shop", 4
	f := start(t, cluster.Config{Keyspace: keyspace, Stores: 3, Regions: regions})
	raw, err := rawkv.NewClientWithOpts(f.ctx, f.PDAddrs(), rawkv.WithAPIVersion(kvrpcpb.APIVersion_V2), rawkv.WithKeyspace(keyspace))
	f.NoError(err)
	defer raw.Close()
	client, err := txnkv.NewClient(f.PDAddrs(), txnkv.WithAPIVersion(kvrpcpb.APIVersion_V2), txnkv.WithKeyspace(keyspace))
	f.NoError(err)
	defer client.Close()

	txn, err := client.Begin()
	f.NoError(err)
	for i := range regions {
		key := cluster.Key(i, "key")
		f.NoError(raw.Put(f.ctx, key, []byte("raw")))
		f.NoError(txn.Set(key, []byte("txn")))
		rawRegion, txnRegion := f.RegionOf(cluster.RawKey(key)), f.RegionOf(cluster.TxnKey(key))
		f.NotEqual(rawRegion.Meta.Id, txnRegion.Meta.Id)
		f.EqualValues(i%3+1, rawRegion.Leader.StoreId)
		f.EqualValues(i%3+1, txnRegion.Leader.StoreId)
	}
	f.NoError(txn.Commit(f.ctx))

	keys, values, err := raw.Scan(f.ctx, nil, nil, 100)
	f.NoError(err)
	f.Len(keys, regions)
	txn, err = client.Begin()
	f.NoError(err)
	for i, key := range keys {
		f.Equal("raw", string(values[i]))
		got, err := txn.Get(f.ctx, key)
		f.NoError(err)
		f.Equal("txn", string(got.Value))
	}
}
