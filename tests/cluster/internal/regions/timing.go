package regions

import (
	"math/rand/v2"
	"time"
)

// Timing says how long Raft and its heartbeats take.
type Timing struct {
	// ElectionTimeout is how long followers go on naming a dead leader, at least.
	ElectionTimeout time.Duration
	// CampaignTime is how long they then name no leader.
	CampaignTime time.Duration
	// FullRaft adds random timeouts, followers that doze, leases, and leaders that a restart deposes.
	FullRaft bool
	// Keepalive is how long after a store falls silent its peers' connections break. Zero is never.
	Keepalive time.Duration
	// HeartbeatDelay is how long after a change PD learns of it.
	HeartbeatDelay time.Duration
	// ManualElections leaves a dead store's regions as they are until leaders are moved by hand.
	ManualElections bool
}

// TiKV's other timeouts, in ticks of Raft's clock.
const (
	electionTicks  = 10
	heartbeatTicks = 2
	leaseTicks     = 9
	// A follower counts this many without a heartbeat, and then dozes until something wakes it.
	dozeTicks = 7
	// A leader asks its followers at one check, and sleeps at the next: after 10 to 20.
	hibernateTicks = 15
)

func (t Timing) ticks(count int) time.Duration {
	return t.ElectionTimeout * time.Duration(count) / electionTicks
}

// randomTicks is less than count ticks, and zero without FullRaft.
func (t Timing) randomTicks(count int) time.Duration {
	if !t.FullRaft {
		return 0
	}
	return rand.N(t.ticks(count))
}

// randomTimeout is what a follower draws before each campaign: 10 to 19 whole ticks.
func (t Timing) randomTimeout() time.Duration {
	return t.ElectionTimeout + t.randomTicks(electionTicks-1)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
