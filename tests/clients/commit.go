package clients

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tikv-sidecar/tests/cluster"
)

var commitCluster = cluster.Config{Stores: stores, HeartbeatDelay: pdDelay, ManualElections: true}

// retryDelay keeps a client's retry inside the store until the store has been killed.
const retryDelay = 50 * time.Millisecond

func loseCommitThenElect(ctx context.Context, r rig) error { return r.loseCommit(ctx, moveAfter) }

func loseCommitForGood(ctx context.Context, r rig) error { return r.loseCommit(ctx, giveUpAfter) }

// loseCommit kills a store that has applied a transaction's deciding write and has not answered. The
// leaders move when the client gives up, or at the latest after a time. The transaction has
// committed, so a client that says neither "done" nor "undetermined" misleads its caller.
func (r rig) loseCommit(ctx context.Context, electAfter time.Duration) error {
	k, store := key(illStore-1, "key"), r.cluster.Store(illStore)
	if err := errors.Join(r.awaitClient(ctx, len(r.cluster.Stores())), r.take(ctx, do("txn", "put", k, "old"))); err != nil {
		return err
	}
	deciding := "Commit"
	if r.cluster.TimesApplied(deciding, []byte(k)) == 0 {
		deciding = "Prewrite" // The client commits in one phase.
	}
	store.SetFaults(cluster.Faults{Delay: retryDelay})
	store.LoseNextReply(deciding)
	start, outcome := time.Now(), make(chan error, 1)
	go func() { outcome <- r.take(ctx, do("txn", "put", k, "new")) }()
	for r.cluster.TimesApplied(deciding, []byte(k)) < 2 {
		select {
		case err := <-outcome:
			return fmt.Errorf("the transaction ended before its %s was applied: %v", deciding, err)
		case <-time.After(time.Millisecond):
		}
	}
	store.Stop()
	election := time.AfterFunc(electAfter, func() { store.MoveLeaders() })
	err := <-outcome
	if election.Stop() {
		store.MoveLeaders()
	}
	r.recordCommit(err, time.Since(start))
	r.cluster.InformPD()
	return r.insist(ctx, do("txn", "get", k).expect("new"))
}

func (r rig) recordCommit(err error, took time.Duration) {
	said := "said_done"
	if errors.Is(err, errUndetermined) {
		said = "said_undetermined"
	} else if err != nil {
		said = "said_failed"
	}
	r.add("commit_ms", milliseconds(took))
	r.add(said, 1)
	if err != nil {
		r.quote(err)
	}
}
