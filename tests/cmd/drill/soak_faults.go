package main

import (
	"context"
	"errors"
	"net"
	"time"

	"tikv-sidecar/tests/cdc"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
)

const (
	soakIllness = 4 * time.Second // Long enough for a verdict on a silent store.
	soakCalm    = 2 * time.Second
	churnedEach = 10
)

type soakFault func(ctx context.Context, r rig) error

// soakFaults is one round. Every round is the same and heals what it broke, so the sidecar should
// hold the same after each.
var soakFaults = []soakFault{
	illness(1, goHalfDead),
	churnClients,
	illness(2, (*cluster.Store).Stop),
	changePDLeader,
	illness(3, setFaults(cluster.Faults{Silent: true})),
	reloadEveryMode,
	illness(4, setFaults(cluster.Faults{ReadPool: cluster.ReadsHang})),
	churnFeed,
	readAdminPages,
}

// illness moves the store's leaders away halfway through, and back once it is healed.
func illness(storeID uint64, strike func(*cluster.Store)) soakFault {
	return func(ctx context.Context, r rig) error {
		store := r.cluster.Store(storeID)
		led := store.LedRegions()
		strike(store)
		wait.Sleep(ctx, soakIllness/2)
		store.MoveLeaders()
		wait.Sleep(ctx, soakIllness/2)
		err := store.Heal()
		for _, region := range led {
			err = errors.Join(err, r.cluster.TransferLeader(region.Meta.Id, storeID))
		}
		return err
	}
}

// changePDLeader kills the leader, and later hands the leadership back to it.
func changePDLeader(ctx context.Context, r rig) error {
	leader := r.cluster.PDLeader()
	leader.Stop()
	wait.Sleep(ctx, soakIllness)
	if err := leader.Start(); err != nil {
		return err
	}
	r.cluster.SetPDLeader(leader)
	return nil
}

// churnClients has real clients come and go, and connections that end in the middle of the preface.
func churnClients(ctx context.Context, r rig) error {
	for round := range churnedEach {
		client, err := clients.NewRaw(r.pdAddrs)
		if err != nil {
			return err
		}
		_, err = client.Get(ctx, cluster.Key(round, "churn"))
		if err := errors.Join(err, client.Close()); err != nil {
			return err
		}
		conn, err := net.Dial("tcp", r.sidecar.Addr)
		if err != nil {
			return err
		}
		_, err = conn.Write([]byte("PRI * HTTP/2.0\r\n"))
		if err := errors.Join(err, conn.Close()); err != nil {
			return err
		}
	}
	return nil
}

// churnFeed has a second change feed subscribe to every region and leave.
func churnFeed(ctx context.Context, r rig) error {
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	feed, err := cdc.Start(ctx, cdc.Current, r.pdAddrs, r.cluster.Now())
	if err == nil {
		feed.Close()
	}
	return err
}

// reloadEveryMode ends in enforce, by way of the other modes and a bad file.
func reloadEveryMode(ctx context.Context, r rig) error {
	for round := range 4 {
		if err := errors.Join(reload(ctx, r, round), wait.Sleep(ctx, settleTime)); err != nil {
			return err
		}
	}
	return nil
}

func readAdminPages(_ context.Context, r rig) error {
	for _, page := range []string{"/metrics", "/v1/stores", "/v1/interventions", "/v1/history", "/v1/feeds"} {
		if _, _, err := r.sidecar.Get(page); err != nil {
			return err
		}
	}
	return nil
}
