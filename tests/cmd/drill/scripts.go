package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
)

const storeHeartbeatPeriod = 10 * time.Second

// A script makes a fault, and returns when that is to be healed.
type script func(ctx context.Context, s *stage) error

// lasting runs scripts side by side, and ends after so many seconds whether or not they have.
func lasting(seconds time.Duration, scripts ...script) script {
	return func(ctx context.Context, s *stage) error {
		timed, cancel := context.WithTimeout(ctx, seconds*time.Second)
		defer cancel()
		group, running := errgroup.WithContext(timed)
		for _, script := range scripts {
			group.Go(func() error { return script(running, s) })
		}
		if err := group.Wait(); err != nil && timed.Err() == nil {
			return err
		}
		<-timed.Done()
		return ctx.Err()
	}
}

func strike(fault testbed.Fault) script { return strikeStore(illStore, fault) }

func strikeStore(store int, fault testbed.Fault) script {
	return func(_ context.Context, s *stage) error { return s.Strike(store, fault) }
}

func evictAfter(seconds time.Duration) script {
	return func(ctx context.Context, s *stage) error {
		if err := wait.Sleep(ctx, seconds*time.Second); err != nil {
			return err
		}
		return s.Evict(ctx, illStore)
	}
}

func starve(ctx context.Context, s *stage) error {
	for began := time.Now(); ; began = began.Add(2500 * time.Millisecond) {
		if err := errors.Join(wait.Sleep(ctx, time.Until(began)), s.Strike(illStore, testbed.Frozen),
			wait.Sleep(ctx, time.Until(began.Add(2*time.Second))), s.Heal(ctx, illStore)); err != nil {
			return err
		}
	}
}

// slowDisk goes on for a while after the eviction, and ends after 90 s without one.
func slowDisk(ctx context.Context, s *stage) error {
	if err := s.Strike(illStore, testbed.DiskSlow); err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	s.awaitNoLeaders(patience, illStore)
	return wait.Sleep(ctx, 5*time.Second)
}

// restartInTurn waits for each store to lead again before it stops the next, as TiUP and TiDB Operator
// do. One that only answers has not caught up: writes would have no quorum, and a leader that is handed
// to it can be lost until an election. So PD waits for a heartbeat in which it is not busy.
func restartInTurn(ctx context.Context, s *stage) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for store := 1; store <= testbed.Stores; store++ {
		if err := s.Evict(ctx, store); err != nil {
			return err
		}
		if err := errors.Join(s.awaitNoLeaders(ctx, store), s.Strike(store, testbed.Killed), wait.Sleep(ctx, 2*time.Second),
			s.Heal(ctx, store), s.Readmit(ctx, store), wait.Sleep(ctx, storeHeartbeatPeriod), s.leaders.Spread(ctx, 1, 2, 3)); err != nil {
			return err
		}
	}
	return nil
}

func leadNothingOnStore2(ctx context.Context, s *stage) error { return s.leaders.Spread(ctx, 1, 3) }

func degradeLink(condition network.Condition) script {
	return func(_ context.Context, s *stage) error { return s.setLink(s.StoreAddr(illStore), condition) }
}

func forgetLinks(_ context.Context, s *stage) error {
	if err := s.Link.Usable(); err != nil {
		return err
	}
	for store := 1; store <= testbed.Stores; store++ {
		s.Link.Forget(s.StoreAddr(store))
	}
	return nil
}

func killPDLeader(ctx context.Context, s *stage) error {
	leader, err := s.PDLeader(ctx)
	if err == nil {
		s.KillPD(leader)
	}
	return err
}

func cutPDLeader(ctx context.Context, s *stage) error {
	leader, err := s.PDLeader(ctx)
	if err != nil {
		return err
	}
	return s.setLink(s.PDAddrs()[leader-1], network.Cut)
}
