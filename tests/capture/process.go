// Package capture models how a TiCDC process registers in PD's etcd, on the real etcd client with
// its sessions and elections, and checks the resulting keys. It follows TiCDC's source and shares no
// code with it. docs/contributors/testing.md says what it leaves out.
package capture

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tikv-sidecar/tests/harness/wait"
)

// Version is a TiCDC release. They differ in what they do between two sessions.
type Version string

const (
	// V4 leaves its key and its lease behind, and opens a new connection.
	V4 Version = "v4.0.14"
	// V5 deletes its key, revokes its lease and takes a new one. It ignores a failed clean-up.
	V5 Version = "v5.2.1"
	// V8 deletes its key, takes a new lease and then revokes the old one.
	V8 Version = "v8.5.0"
)

// Config describes a process. A zero field takes the default in its comment.
type Config struct {
	PD      []string
	Address string  // 127.0.0.1:8300. It is only advertised: nothing listens on it.
	Name    string  // The address. Two keys of one name are a ghost and its successor.
	Version Version // V4.
	Layout  Layout  // That of the version.
	TTL     int     // 10 seconds. The timeouts of the clean-up shrink with it.
}

func (c Config) withDefaults() Config {
	c.Address = cmp.Or(c.Address, "127.0.0.1:8300")
	c.Name = cmp.Or(c.Name, c.Address)
	c.Version = cmp.Or(c.Version, V4)
	c.TTL = cmp.Or(c.TTL, 10)
	if c.Version == V8 {
		c.Layout = cmp.Or(c.Layout, ClusterLayout)
	}
	c.Layout = cmp.Or(c.Layout, FlatLayout)
	return c
}

// Session is one life of a capture, as its process saw it. A time is zero until it has come.
type Session struct {
	Key        string
	Lease      clientv3.LeaseID
	Registered time.Time // Its Put was answered.
	Elected    time.Time // It became the owner.
	Ended      time.Time // The process stopped trusting the lease.
}

// IsRegistered reports whether the session is listed and still trusted.
func (s Session) IsRegistered() bool { return !s.Registered.IsZero() && s.Ended.IsZero() }

// Process is a running capture process, with a supervisor that starts it again if it exits.
type Process struct {
	Config Config

	kill context.CancelFunc
	dead chan struct{}

	mu            sync.Mutex
	sessions      []Session
	exits         []error
	awaitingLease bool
}

// Start starts a process and does not wait for it.
func Start(config Config) *Process {
	ctx, kill := context.WithCancel(context.Background())
	p := &Process{Config: config.withDefaults(), kill: kill, dead: make(chan struct{})}
	go p.supervise(ctx)
	return p
}

func (p *Process) supervise(ctx context.Context) {
	const restartDelay = 500 * time.Millisecond
	defer close(p.dead)
	for {
		err := p.run(ctx)
		if wait.Sleep(ctx, restartDelay) != nil {
			return
		}
		p.update(func() { p.exits = append(p.exits, err) })
	}
}

// Kill ends the process as SIGKILL would: its connections close, and it cleans nothing up.
func (p *Process) Kill() {
	p.kill()
	<-p.dead
}

// Sessions returns every session so far, oldest first.
func (p *Process) Sessions() []Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.sessions)
}

// Latest returns the newest session, or a zero one.
func (p *Process) Latest() Session {
	sessions := p.Sessions()
	if len(sessions) == 0 {
		return Session{}
	}
	return sessions[len(sessions)-1]
}

// Exits returns the errors on which the process has exited by itself.
func (p *Process) Exits() []error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.exits)
}

// IsAwaitingLease reports whether the process is done with its last session and wants a new one.
func (p *Process) IsAwaitingLease() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.awaitingLease
}

// WaitRegistered waits until the process is listed under a lease that it trusts.
func (p *Process) WaitRegistered(ctx context.Context) (session Session, err error) {
	err = wait.Until(ctx, p.Config.Name+" is registered", func() bool {
		session = p.Latest()
		return session.IsRegistered()
	})
	return session, err
}

// WaitSessionLost waits until the process has given up its latest session.
func (p *Process) WaitSessionLost(ctx context.Context) error {
	return wait.Until(ctx, p.Config.Name+" has lost its session", func() bool { return !p.Latest().Ended.IsZero() })
}

func (p *Process) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *Process) updateLatest(change func(*Session)) {
	p.update(func() { change(&p.sessions[len(p.sessions)-1]) })
}
