package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	tikverr "github.com/tikv/client-go/v2/error"
	"github.com/tikv/client-go/v2/kv"

	"tikv-sidecar/tests/harness/wait"
)

const settleTimeout = 2 * time.Minute

// statement is a bank's balances and some of its receipts at one timestamp.
type statement struct {
	ts       uint64
	balances [accounts]int
	values   map[string]kv.ValueEntry
}

func (s statement) hasReceipt(t transfer) bool {
	return len(s.values[string(t.receiptKey())].Value) > 0
}

// audit checks a bank while it is in use. The latest transfer shows a snapshot that is stale,
// which the total would not.
func (w *banks) audit(ctx context.Context, b bank) error {
	w.mu.Lock()
	latest := w.ledger[b][max(0, len(w.ledger[b])-1):]
	w.mu.Unlock()
	_, err := w.checkStatement(ctx, b, latest)
	return err
}

// settle checks every transfer once the callers have stopped, and that the balances are those that
// the receipts add up to.
func (w *banks) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for b, transfers := range w.ledger {
		s, err := w.checkStatement(ctx, b, transfers)
		for err != nil && wait.Sleep(ctx, 100*time.Millisecond) == nil {
			s, err = w.checkStatement(ctx, b, transfers)
		}
		if err != nil {
			return fmt.Errorf("bank %d cannot be read on the healed cluster: %w", b.number, err)
		}
		want := slices.Repeat([]int{openingBalance}, accounts)
		for _, t := range transfers {
			if s.hasReceipt(t) {
				want[t.from] -= t.amount
				want[t.to] += t.amount
			}
		}
		if !slices.Equal(want, s.balances[:]) {
			w.run.violate(fmt.Sprintf("bank %d holds %v, but its receipts add up to %v", b.number, s.balances, want))
		}
	}
	return nil
}

// checkStatement checks the total, and transfers whose commits have returned.
func (w *banks) checkStatement(ctx context.Context, b bank, transfers []transfer) (statement, error) {
	s, err := w.readStatement(ctx, b, transfers)
	if err != nil {
		return s, err
	}
	total := 0
	for _, balance := range s.balances {
		total += balance
	}
	if total != accounts*openingBalance {
		w.run.violate(fmt.Sprintf("bank %d has a total of %d at %d: %v", b.number, total, s.ts, s.balances))
	}
	for _, t := range transfers {
		if present := s.hasReceipt(t); t.err == nil && !present {
			w.run.violate(fmt.Sprintf("a commit reported as done is absent at %d: %+v", s.ts, t))
		} else if t.err != nil && !tikverr.IsErrorUndetermined(t.err) && present {
			w.run.violate(fmt.Sprintf("a commit reported as failed (%v) is present at %d: %+v", t.err, s.ts, t))
		}
	}
	return s, nil
}

func (w *banks) readStatement(ctx context.Context, b bank, transfers []transfer) (s statement, err error) {
	var keys [][]byte
	for account := range accounts {
		keys = append(keys, b.accountKey(account))
	}
	for _, t := range transfers {
		keys = append(keys, t.receiptKey())
	}
	if s.ts, err = w.client.GetTimestamp(ctx); err != nil {
		return s, err
	}
	s.values, err = w.client.GetSnapshot(s.ts).BatchGet(ctx, keys)
	for account := range accounts {
		s.balances[account] = balanceOf(s.values[string(b.accountKey(account))].Value)
	}
	return s, err
}
