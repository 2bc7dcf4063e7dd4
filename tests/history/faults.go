package history

import (
	"context"
	"math/rand/v2"
	"syscall"

	"tikv-sidecar/tests/harness/wait"
)

const (
	faultLanes     = 3
	longFaultOneIn = 4
)

// fault strikes, calls last to let time pass, and heals.
type fault func(random *rand.Rand, last func()) error

// dealFaults returns the cluster's decks, the last of which also kills the sidecar.
func (r *run) dealFaults(ctx context.Context) ([faultLanes][]fault, error) {
	lanes, err := r.Cluster.faultLanes(ctx)
	if r.Sidecar != nil {
		lanes[faultLanes-1] = append(lanes[faultLanes-1], r.killSidecar)
	}
	return lanes, err
}

// inflict deals a lane's faults, shuffled anew for each round, until the context ends.
func (r *run) inflict(ctx context.Context, deck []fault, random *rand.Rand) error {
	last := func() {
		limit := r.shortFault
		if random.IntN(longFaultOneIn) == 0 {
			limit = r.longFault
		}
		wait.Sleep(ctx, upTo(random, limit))
	}
	for round := 0; ; round++ {
		for _, card := range random.Perm(len(deck)) {
			if wait.Sleep(ctx, upTo(random, r.faultPause)) != nil {
				return nil
			}
			if err := deck[card](random, last); err != nil {
				return err
			}
			r.faults.Add(1)
		}
		if round == 0 {
			r.lanesThroughTheirDeck.Add(1)
		}
	}
}

func (r *run) killSidecar(*rand.Rand, func()) error {
	if err := r.countInterventions(); err != nil {
		return err
	}
	old, err := r.Sidecar.Crash(syscall.SIGKILL)
	if err != nil {
		return err
	}
	return r.Sidecar.WaitOtherServer(old)
}

// countInterventions is called once for each process, at its end. It fails if that has crashed.
func (r *run) countInterventions() error {
	if r.Sidecar == nil {
		return nil
	}
	if err := r.Sidecar.WaitAlive(); err != nil {
		return err
	}
	metrics, err := r.Sidecar.Metrics()
	for i, action := range Actions {
		r.interventions[i].Add(int64(metrics.Sum("tikv_sidecar_interventions_total", "action", action)))
	}
	return err
}
