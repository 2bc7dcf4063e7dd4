package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tikv-sidecar/tests/cdc"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
)

const (
	soakCallersOfEachKind = 3
	soakOperationPause    = 50 * time.Millisecond
	// soakDeadline is shorter than an illness, so that some calls are abandoned inside the sidecar.
	soakDeadline = 3 * time.Second
)

type soakTally struct {
	done, failed atomic.Int64
	violations   atomic.Int64 // Wrong values, and failed checks of the change feed.
}

func (t *soakTally) violate(violation any) {
	if t.violations.Add(1) <= violationsShown {
		fmt.Fprintln(os.Stderr, "violation:", violation)
	}
}

// soakLoad is paced raw and transactional callers, and a change feed that follows their commits.
// Every key holds itself, and there are few, so the simulator stays small.
type soakLoad struct {
	cluster   *cluster.Cluster
	tally     *soakTally
	feed      *cdc.Client
	successes []atomic.Int64 // For each kind of operation, since the last check.
	running   sync.WaitGroup
	closers   []func()
}

func startSoakLoad(ctx context.Context, r rig, tally *soakTally) (_ *soakLoad, err error) {
	l := &soakLoad{cluster: r.cluster, tally: tally}
	defer func() {
		if err != nil {
			l.stop()
		}
	}()
	raw, err := clients.NewRaw(r.pdAddrs)
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, func() { raw.Close() })
	txn, err := clients.NewTxn(r.pdAddrs)
	if err != nil {
		return nil, err
	}
	l.closers = append(l.closers, func() { txn.Close() })
	setUp, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	if l.feed, err = cdc.Start(setUp, cdc.Current, r.pdAddrs, r.cluster.Now()); err != nil {
		return nil, err
	}
	l.closers = append(l.closers, l.closeFeed)

	operations := []operation{
		func(ctx context.Context, key []byte) error {
			if err := raw.Put(ctx, key, key); err != nil {
				return err
			}
			value, err := raw.Get(ctx, key)
			return l.checkRead(key, value, err)
		},
		func(ctx context.Context, key []byte) error {
			// An abandoned commit would leave a lock that holds the feed back.
			if err := commit(context.WithoutCancel(ctx), txn, key); err != nil {
				return err
			}
			ts, err := txn.GetTimestamp(ctx)
			if err != nil {
				return err
			}
			entry, err := txn.GetSnapshot(ts).Get(ctx, key)
			return l.checkRead(key, entry.Value, err)
		},
	}
	l.successes = make([]atomic.Int64, len(operations))
	ctx, stop := context.WithCancel(ctx)
	l.closers = append(l.closers, l.running.Wait, stop)
	for caller := range soakCallersOfEachKind * len(operations) {
		kind := caller % len(operations)
		l.running.Go(func() { l.repeat(ctx, fmt.Sprint("soak-", caller), operations[kind], &l.successes[kind]) })
	}
	return l, nil
}

func (l *soakLoad) repeat(ctx context.Context, name string, operate operation, successes *atomic.Int64) {
	for wait.Sleep(ctx, soakOperationPause) == nil {
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), soakDeadline)
		if operate(bounded, cluster.Key(rand.N(soakRegions), name)) == nil {
			l.tally.done.Add(1)
			successes.Add(1)
		} else {
			l.tally.failed.Add(1)
		}
		cancel()
	}
}

func (l *soakLoad) checkRead(key, value []byte, err error) error {
	if wrong := checkValue(key, value, nil); err == nil && wrong != nil {
		l.tally.violate(wrong)
	}
	return err
}

// checkProgress keeps a soak from passing because its load has died.
func (l *soakLoad) checkProgress(ctx context.Context) error {
	for kind := range l.successes {
		if l.successes[kind].Swap(0) == 0 {
			return fmt.Errorf("no operation of kind %d succeeded in a whole round", kind)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	return l.feed.WaitResolved(ctx, l.cluster.Now())
}

func (l *soakLoad) closeFeed() {
	l.feed.Close()
	for _, violation := range l.feed.Violations() {
		l.tally.violate(violation)
	}
}

func (l *soakLoad) stop() {
	for _, closeOne := range slices.Backward(l.closers) {
		closeOne()
	}
}
