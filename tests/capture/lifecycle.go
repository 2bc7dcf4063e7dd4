package capture

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"tikv-sidecar/tests/harness/wait"
)

const (
	putTries      = 8
	firstPutDelay = 500 * time.Millisecond
	v8PutTimeout  = 30 * time.Second
	campaignPause = time.Second
)

// run is the process from its start to its exit: one session after another.
func (p *Process) run(ctx context.Context) (err error) {
	ctx, exit := context.WithCancel(ctx)
	defer exit()
	var client *clientv3.Client
	var previous *concurrency.Session
	for {
		if previous != nil && p.Config.Version == V5 {
			previous.Close()
		}
		p.update(func() { p.awaitingLease = true })
		if client == nil || p.Config.Version == V4 {
			if client, err = dial(ctx, p.Config.PD, ticdcBackoff); err != nil {
				return fmt.Errorf("connect: %w", err)
			}
			defer client.Close() // Abandoned connections stay open until the process exits.
		}
		session, err := concurrency.NewSession(client, concurrency.WithTTL(p.Config.TTL))
		if err != nil {
			return fmt.Errorf("open a session: %w", err)
		}
		if previous != nil && p.Config.Version == V8 {
			previous.Close()
		}
		if err := p.serve(ctx, session); err != nil {
			return err
		}
		p.deleteOwnKey(ctx, client)
		previous = session
	}
}

// serve registers and campaigns under a new id. It returns nil once the session is lost.
func (p *Process) serve(ctx context.Context, session *concurrency.Session) error {
	info := Info{ID: uuid.NewString(), Address: p.Config.Address, Version: string(p.Config.Version), Process: p.Config.Name}
	p.update(func() {
		p.awaitingLease = false
		p.sessions = append(p.sessions, Session{Key: p.Config.Layout.CaptureKey(info.ID), Lease: session.Lease()})
	})
	work, stopWork := context.WithCancel(ctx)
	failed := make(chan error, 1)
	var workers sync.WaitGroup
	// Only the oldest version campaigns before it is listed.
	if p.Config.Version == V4 {
		workers.Go(func() { p.campaign(work, session, info.ID) })
	}
	workers.Go(func() {
		if err := p.register(work, session, info); err != nil {
			failed <- fmt.Errorf("register: %w", err)
		} else if p.Config.Version != V4 {
			p.campaign(work, session, info.ID)
		}
	})
	var err error
	select {
	case <-session.Done():
	case err = <-failed:
	}
	p.updateLatest(func(s *Session) { s.Ended = time.Now() })
	stopWork()
	workers.Wait() // A waiting candidate withdraws first, which blocks while PD is away.
	if err != nil {
		return err
	}
	return ctx.Err()
}

func (p *Process) register(ctx context.Context, session *concurrency.Session, info Info) error {
	if p.Config.Version == V8 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, v8PutTimeout)
		defer cancel()
	}
	for try, delay := 1, firstPutDelay; ; try, delay = try+1, delay*3/2 {
		_, err := session.Client().Put(ctx, p.Config.Layout.CaptureKey(info.ID), info.String(), clientv3.WithLease(session.Lease()))
		if err == nil {
			p.updateLatest(func(s *Session) { s.Registered = time.Now() })
			return nil
		}
		if try == putTries || wait.Sleep(ctx, delay) != nil {
			return err
		}
	}
}

func (p *Process) campaign(ctx context.Context, session *concurrency.Session, id string) {
	election := concurrency.NewElection(session, p.Config.Layout.ElectionPrefix())
	for election.Campaign(ctx, id) != nil {
		if wait.Sleep(ctx, campaignPause) != nil {
			return
		}
	}
	p.updateLatest(func(s *Session) { s.Elected = time.Now() })
}

// deleteOwnKey gives up after 5 s in 5.2 and 10 s in 8.5, at the default TTL.
func (p *Process) deleteOwnKey(ctx context.Context, client *clientv3.Client) {
	timeout := time.Duration(p.Config.TTL) * time.Second
	switch p.Config.Version {
	case V4:
		return
	case V5:
		timeout /= 2
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client.Delete(ctx, p.Latest().Key)
}
