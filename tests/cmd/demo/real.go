package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
)

// Six servers share the machine, and may be unoptimised builds.
var realWorkload = workload{regions: 60, pause: 250 * time.Millisecond}

func runReal(ctx context.Context, binaries string) (err error) {
	// A missing sidecar must show now, and not once the servers are up.
	if _, err := harness.Binary(); err != nil {
		return err
	}
	fmt.Println("Starting PD and TiKV in a network namespace of their own...")
	c, err := testbed.Start(ctx, testbed.Options{Binaries: binaries, Regions: realWorkload.regions})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	sidecar, err := harness.Start(harness.Options{PD: c.PDAddrs()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sidecar.Close()) }()

	fmt.Printf("The cluster is REAL: %s.\n", c.Describe())
	fmt.Printf("It has %d PD members, %d stores and %d regions, with TiKV's own timeouts.\n",
		testbed.PDMembers, testbed.Stores, realWorkload.regions)
	realWorkload.describe()
	fmt.Println("A stock TiKV cannot be made half-dead, which is the fault where the sidecar gains most.")
	fmt.Print("This is one run, and either client can be the luckier. ./dev drill measures.\n\n")
	return play(ctx, realScript(ctx, c), c.PDAddrs(), sidecar)
}

// realScript begins with the fault that moves no leader. The pauses let the direct client wake from
// its longest sleep, so that both clients meet each fault in good health.
func realScript(ctx context.Context, c *testbed.Cluster) script {
	const cutOff, frozen, killed = 1, 2, 3
	about := func(store int, story string, cause func() error) event {
		return event{fmt.Sprintf(story, c.StoreID(store)), cause} // The sidecar names a store by PD's id.
	}
	setLink := func(condition network.Condition) func() error {
		return func() error {
			c.Link.Set(c.StoreAddr(cutOff), condition)
			return nil
		}
	}
	return script{realWorkload, 115, map[int]event{
		5:  about(cutOff, "the link from this host to store %d is cut; the other stores still reach it, so it keeps its leaders", setLink(network.Cut)),
		25: about(cutOff, "the link to store %d is mended", setLink(network.Condition{})),
		40: about(frozen, "store %d is frozen (SIGSTOP); no client can use its regions until they elect, in 10 to 20 s",
			func() error { return c.Strike(frozen, testbed.Frozen) }),
		70: about(frozen, "store %d runs again", func() error { return c.Heal(ctx, frozen) }),
		85: about(killed, "store %d is killed (SIGKILL); both clients see that at once, and both must wait for the elections",
			func() error { return c.Strike(killed, testbed.Killed) }),
	}}
}
