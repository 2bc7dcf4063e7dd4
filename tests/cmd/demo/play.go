package main

import (
	"context"
	"fmt"
	"time"

	"tikv-sidecar/tests/harness"
)

// script is what is done to a cluster while both clients work on it.
type script struct {
	workload
	seconds int
	events  map[int]event // By the second after which each happens.
}

type event struct {
	story string
	cause func() error
}

func play(ctx context.Context, s script, pdAddrs []string, sidecar *harness.Sidecar) error {
	direct, err := startLoad(ctx, s.workload, pdAddrs)
	if err != nil {
		return err
	}
	defer direct.stop()
	proxied, err := startLoad(ctx, s.workload, []string{sidecar.Addr})
	if err != nil {
		return err
	}
	defer proxied.stop()

	narrator := narrator{sidecar: sidecar}
	var directTotal, proxiedTotal tally
	direct.takeTally() // It has run alone while the other client warmed up.
	printHeading()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for second := 1; second <= s.seconds; second++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		directTally, proxiedTally := direct.takeTally(), proxied.takeTally()
		directTotal.add(directTally)
		proxiedTotal.add(proxiedTally)
		decisions, err := narrator.newDecisions()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, sidecar.Log())
		}
		printSecond(second, directTally, proxiedTally, decisions)
		if next, due := s.events[second]; due {
			fmt.Println(">>>", next.story)
			if err := next.cause(); err != nil {
				return err
			}
		}
	}
	printTotals(directTotal, proxiedTotal)
	return nil
}
