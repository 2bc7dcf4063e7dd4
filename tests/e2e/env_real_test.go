package e2e

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/kv"

	"tikv-sidecar/tests/cluster"
)

// realPD lists the members of a real cluster's PD as they advertise themselves: HOST:PORT,...
var realPD = os.Getenv("SIDECAR_TEST_PD")

// onAnyCluster is onBothPaths for a test that can do without e.cluster.
func onAnyCluster(t *testing.T, config cluster.Config, test func(e *env)) {
	if realPD == "" {
		onBothPaths(t, config, test)
	} else {
		forEachPath(t, newRealEnv, test)
	}
}

func newRealEnv(t *testing.T) *env {
	e := newEnv(t)
	e.clusterPD = strings.Split(strings.ReplaceAll(realPD, "http://", ""), ",")
	e.keyPrefix = "sidecar-test/" + rand.Text() + "/"
	e.redial()
	members, err := e.wire.PD.GetMembers(e.ctx, &pdpb.GetMembersRequest{})
	e.NoError(err, "SIDECAR_TEST_PD=%s", realPD)
	e.NotEmpty(members.Leader.GetClientUrls(), "PD has no leader")
	e.clusterID = members.Header.ClusterId
	// e.wire talks to the first address, where only the leader will do.
	leader := strings.TrimPrefix(members.Leader.ClientUrls[0], "http://")
	for i, addr := range e.clusterPD {
		if addr == leader {
			e.clusterPD[0], e.clusterPD[i] = addr, e.clusterPD[0]
		}
	}
	e.redial()

	raw, txn := e.rawClient(), e.txnClient()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
		defer cancel()
		start := []byte(e.keyPrefix)
		e.NoError(raw.DeleteRange(ctx, start, kv.PrefixNextKey(start)))
		_, err := txn.DeleteRange(ctx, start, kv.PrefixNextKey(start), 1)
		e.NoError(err)
	})
	return e
}
