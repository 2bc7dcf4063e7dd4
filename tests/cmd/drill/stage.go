package main

import (
	"context"
	"errors"
	"time"

	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
)

const leaderPollPeriod = 100 * time.Millisecond

// stage is the cluster that a script acts on.
type stage struct {
	*testbed.Cluster
	leaders  *testbed.Leaders
	degraded []string // The servers whose links have a fault.
}

func (s *stage) setLink(addr string, condition network.Condition) error {
	if err := s.Link.Usable(); err != nil {
		return err
	}
	s.Link.Set(addr, condition)
	s.degraded = append(s.degraded, addr)
	return nil
}

// awaitNoLeaders returns once PD knows of no leader on the store.
func (s *stage) awaitNoLeaders(ctx context.Context, store int) error {
	for {
		if count, err := s.leaders.CountOn(ctx, store); err == nil && count == 0 {
			return nil
		}
		if err := wait.Sleep(ctx, leaderPollPeriod); err != nil {
			return err
		}
	}
}

// heal ends the faults of the links and the stores.
func (s *stage) heal(ctx context.Context) (err error) {
	for _, addr := range s.degraded {
		s.Link.Set(addr, network.Condition{})
	}
	for store := 1; store <= testbed.Stores; store++ {
		err = errors.Join(err, s.Heal(ctx, store))
	}
	return err
}
