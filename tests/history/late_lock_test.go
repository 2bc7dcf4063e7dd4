package history

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/testutils"
	"github.com/tikv/client-go/v2/tikv"
	"github.com/tikv/client-go/v2/tikvrpc"
	"github.com/tikv/client-go/v2/txnkv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
)

// lateLockRelay delivers a copy of a pessimistic lock request just after the prewrite. A slow store
// does that with a first attempt whose connection broke, and which the client has sent again.
type lateLockRelay struct {
	tikv.Client
	lock  *tikvrpc.Request
	reply *kvrpcpb.PessimisticLockResponse // To the copy.
}

func (r *lateLockRelay) SendRequest(ctx context.Context, addr string, request *tikvrpc.Request, timeout time.Duration) (*tikvrpc.Response, error) {
	response, err := r.Client.SendRequest(ctx, addr, request, timeout)
	switch {
	case err != nil:
	case request.Type == tikvrpc.CmdPessimisticLock:
		lock := *request.PessimisticLock()
		r.lock = tikvrpc.NewRequest(request.Type, &lock, request.Context)
	case request.Type == tikvrpc.CmdPrewrite:
		late, err := r.Client.SendRequest(ctx, addr, r.lock, timeout)
		if err != nil {
			return nil, err
		}
		r.reply = late.Resp.(*kvrpcpb.PessimisticLockResponse)
	}
	return response, err
}

// transferWithLateLock makes one transfer within one region, with no sidecar, and checks the bank.
func transferWithLateLock(t *testing.T, client *txnkv.Client) (reply *kvrpcpb.PessimisticLockResponse, violations []string) {
	relay := &lateLockRelay{Client: client.GetTiKVClient()}
	client.SetTiKVClient(relay)
	w := &banks{run: &run{}, client: client, ledger: map[bank][]transfer{}}
	defer w.close()
	require.NoError(t, w.carryOut(t.Context(), transfer{bank: bank{regions: 1}, from: 0, to: 1, amount: 5, pessimistic: true}))
	require.NoError(t, w.settle(t.Context()))
	require.NotNil(t, relay.reply)
	return relay.reply, w.run.violations
}

// This mock is the simulator's storage, without the refusal that the simulator adds. The lock takes the
// place of the prewrite, and the commit then deletes both balances.
func TestLateLockLosesATransferInTheBareMockStorage(t *testing.T) {
	stores, mock, pd, err := testutils.NewMockTiKV("", nil)
	require.NoError(t, err)
	testutils.BootstrapWithSingleStore(mock)
	store, err := tikv.NewTestTiKVStore(stores, pd, nil, nil, 0)
	require.NoError(t, err)

	reply, violations := transferWithLateLock(t, &txnkv.Client{KVStore: store})
	require.Empty(t, reply.Errors)
	require.Equal(t, "bank 0 holds [100 100 100 100 100 100], but its receipts add up to [95 105 100 100 100 100]",
		strings.Join(violations, "\n"))
}

func TestLateLockIsRefusedByTheSimulator(t *testing.T) {
	c, err := cluster.Start(cluster.Config{})
	require.NoError(t, err)
	defer c.Close()
	client, err := clients.NewTxn(c.PDAddrs())
	require.NoError(t, err)

	reply, violations := transferWithLateLock(t, client)
	require.Empty(t, violations)
	require.Len(t, reply.Errors, 1)
	require.Contains(t, reply.Errors[0].Abort, "LockTypeNotMatch")
}
