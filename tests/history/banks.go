package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	tikverr "github.com/tikv/client-go/v2/error"
	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/tikv"
	"github.com/tikv/client-go/v2/txnkv"
	"github.com/tikv/client-go/v2/txnkv/transaction"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
)

const (
	callersPerBank = 2
	// A bank is then left for a new one, since the mock storage slows with each version of a key.
	operationsPerBank = 100
	accounts          = 6
	openingBalance    = 100 // Of an account that has never been written.
	auditOneIn        = 3
	txnTimeout        = time.Second
	lockWaitMS        = 100
)

// ScaleDownClient shortens client-go's limits like the faults, for the whole process. Call it around Run.
// With the defaults no commit would run out of retries, and each lost rollback would close a bank for 20 s.
func ScaleDownClient() (restore func()) {
	const lockTTLMS, retryBudgetMS = 2000, 1000
	lockTTL := atomic.SwapUint64(&transaction.ManagedLockTTL, lockTTLMS)
	commitBudget := atomic.SwapUint64(&transaction.CommitMaxBackoff, retryBudgetMS)
	prewriteBudget := transaction.PrewriteMaxBackoff.Swap(retryBudgetMS)
	return func() {
		atomic.StoreUint64(&transaction.ManagedLockTTL, lockTTL)
		atomic.StoreUint64(&transaction.CommitMaxBackoff, commitBudget)
		transaction.PrewriteMaxBackoff.Store(prewriteBudget)
	}
}

// bank is a set of accounts with a constant total. They lie in pairs in neighbouring regions, so a
// transfer may touch one region or two.
type bank struct{ number, regions int }

func (b bank) key(account int, name string) []byte {
	return cluster.Key((b.number*accounts+account)/2%b.regions, fmt.Sprintf("%d/%d/%s", b.number, account, name))
}

func (b bank) accountKey(account int) []byte { return b.key(account, "balance") }

func balanceOf(value []byte) int {
	if len(value) == 0 {
		return openingBalance
	}
	balance, _ := strconv.Atoi(string(value)) // Garbage counts as 0, which no audit accepts.
	return balance
}

// transfer is one transaction. It also writes a receipt, which shows whether it committed.
type transfer struct {
	bank             bank
	from, to, amount int
	startTS          uint64
	pessimistic      bool
	async, onePhase  bool
	err              error // What the commit reported.
}

func (t transfer) receiptKey() []byte { return t.bank.key(t.from, fmt.Sprint("receipt-", t.startTS)) }

// banks is the transactional workload.
type banks struct {
	run    *run
	client *txnkv.Client

	mu     sync.Mutex
	ledger map[bank][]transfer // Every transfer that reached its commit.
}

func newBanks(r *run) (*banks, error) {
	client, err := clients.NewTxn(r.pdAddrs())
	if err != nil {
		return nil, err
	}
	client.SetTiKVClient(r.behindRelay(client.GetTiKVClient()))
	return &banks{run: r, client: client, ledger: map[bank][]transfer{}}, nil
}

func (w *banks) close() { w.client.Close() }

func (w *banks) callers() (callers []caller) {
	regions := w.run.regions
	for first := range regions {
		var turns atomic.Int64
		for range callersPerBank {
			callers = append(callers, func(ctx context.Context, random *rand.Rand) error {
				time.Sleep(w.run.bankPause)
				ctx, cancel := context.WithTimeout(ctx, txnTimeout)
				defer cancel()
				b := bank{first + regions*int(turns.Add(1)/operationsPerBank), regions}
				if random.IntN(auditOneIn) == 0 {
					return w.audit(ctx, b)
				}
				pair := random.Perm(accounts)
				return w.carryOut(ctx, transfer{
					bank: b, from: pair[0], to: pair[1], amount: 1 + random.IntN(9),
					pessimistic: random.IntN(2) == 0, async: random.IntN(3) == 0, onePhase: random.IntN(3) == 0,
				})
			})
		}
	}
	return callers
}

// beginWithin is Begin with a limit on its wait for a timestamp.
func beginWithin(ctx context.Context, client *txnkv.Client) (*txnkv.KVTxn, error) {
	startTS, err := client.GetTimestamp(ctx)
	if err != nil {
		return nil, err
	}
	return client.Begin(tikv.WithStartTS(startTS))
}

func (w *banks) carryOut(ctx context.Context, t transfer) error {
	txn, err := beginWithin(ctx, w.client)
	if err != nil {
		return err
	}
	t.startTS = txn.StartTS()
	txn.SetPessimistic(t.pessimistic)
	txn.SetEnableAsyncCommit(t.async)
	txn.SetEnable1PC(t.onePhase)
	if err := w.prepare(ctx, txn, t); err != nil {
		txn.Rollback() // Locks that it leaves behind expire.
		return err
	}
	// A deadline would make the client call a commit undetermined, which excuses either outcome.
	if t.err = txn.Commit(context.WithoutCancel(ctx)); t.err == nil {
		w.run.commits.Add(1)
	} else if tikverr.IsErrorUndetermined(t.err) {
		w.run.inDoubt.Add(1)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger[t.bank] = append(w.ledger[t.bank], t)
	return t.err
}

func (w *banks) prepare(ctx context.Context, txn *txnkv.KVTxn, t transfer) (err error) {
	keys, readTS := [][]byte{t.bank.accountKey(t.from), t.bank.accountKey(t.to)}, t.startTS
	if t.pessimistic {
		if readTS, err = w.client.GetTimestamp(ctx); err != nil {
			return err
		}
		if err := txn.LockKeys(ctx, kv.NewLockCtx(readTS, lockWaitMS, time.Now()), keys...); err != nil {
			return err
		}
	}
	snapshot := w.client.GetSnapshot(readTS)
	for i, change := range []int{-t.amount, t.amount} {
		entry, err := snapshot.Get(ctx, keys[i])
		if err != nil && !tikverr.IsErrNotFound(err) {
			return err
		}
		if err := txn.Set(keys[i], fmt.Append(nil, balanceOf(entry.Value)+change)); err != nil {
			return err
		}
	}
	return txn.Set(t.receiptKey(), []byte("done"))
}
