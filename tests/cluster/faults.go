package cluster

import (
	"cmp"
	"time"

	"tikv-sidecar/tests/cluster/internal/regions"
)

// ReadPoolState says what a store's read pool does with a read.
type ReadPoolState int

const (
	// ReadsServed is a sound pool.
	ReadsServed ReadPoolState = iota
	// ReadsBusy is the half-dead store: every read is answered ServerIsBusy with no estimate.
	ReadsBusy
	// ReadsHang is the half-dead store whose pool is not full yet: reads wait until it is healed.
	ReadsHang
)

// Faults is what is wrong with a running store. The zero value is a healthy store.
type Faults struct {
	ReadPool ReadPoolState
	// PointReadsBlock makes each Get and BatchGet keep its thread of the pool until the store is healed.
	// Other reads are served while a thread is left, then queue, and are refused once the pool is full.
	PointReadsBlock bool
	// CoprocessorBlocks does the same with each Coprocessor request that gets as far as its plan.
	CoprocessorBlocks bool
	// SlowReadShare is the share of keys for which a Get or BatchGet keeps its thread for SlowReadTime.
	SlowReadShare float64
	SlowReadTime  time.Duration

	// RaftStalled stops the raftstore and nothing else. The store serves reads while its leases last.
	// Other requests for its regions wait, and reads keep their place in the pool meanwhile.
	RaftStalled bool
	// LogWriteTime is how long the disk takes for each batch of the Raft log.
	LogWriteTime time.Duration
	// ApplyHangs leaves committed writes unapplied and unanswered here. Followers and the next leader apply them.
	// A replica read waits if its region has had a write since.
	ApplyHangs bool

	// ThrottledShare is the share of transactional and atomic writes that are answered ServerIsBusy.
	ThrottledShare float64
	// ThrottleWrites answers every write ServerIsBusy, as flow control does.
	ThrottleWrites bool
	// WritesHang is a hung disk: writes wait until the store is healed, and are then applied if it
	// still leads.
	WritesHang bool
	// DebugHangs makes the debug service's RegionInfo wait until the store is healed.
	DebugHangs bool
	// ScansHang makes the incremental scans of change feeds wait until the store is healed.
	ScansHang bool
	// Delay makes every request wait. A write is applied after it even if its caller has left.
	Delay time.Duration

	// Silent freezes the store: it accepts connections, answers nothing, and loses its leaders.
	Silent bool
	// LinkCut is silence towards this host only. The store keeps its leaders, and other stores can
	// forward to it.
	LinkCut bool

	// EstimatedWait is a standing queue: a read with a lower busy threshold is refused with this
	// estimate, and any other read waits that long.
	EstimatedWait time.Duration
	// ReadsPerSecond limits the read pool. Reads queue, and are refused when the queue is full.
	ReadsPerSecond int
	// WritesPerSecond limits writes in the same way.
	WritesPerSecond int
	// QueueLength is how many requests may wait under each of these limits: 32.
	QueueLength int
	// RejectedGroup is a resource group whose reads and writes are answered ServerIsBusy.
	RejectedGroup string

	// ApplyLag delays applying the Raft log. A leader then acknowledges writes late, and its
	// followers serve them before it does. A follower delays replica reads by the lag,
	// and refuses stale reads that are more recent than it.
	ApplyLag time.Duration
}

// condition is one setting of a store's faults, with a channel that is closed when it is replaced.
type condition struct {
	Faults
	replaced       chan struct{}
	unappliedSince time.Time // Zero while the store applies its log.
}

func (f Faults) presence() regions.Presence {
	switch {
	case f.Silent:
		return regions.Silent
	case f.RaftStalled:
		return regions.Stalled
	}
	return regions.Present
}

// Faults returns the store's current faults.
func (s *Store) Faults() Faults { return s.condition.Load().Faults }

// SetFaults replaces the faults of a running store.
func (s *Store) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.setFaultsLocked(faults)
	}
}

func (s *Store) setFaultsLocked(faults Faults) {
	old, next := s.condition.Load(), &condition{Faults: faults, replaced: make(chan struct{})}
	if faults.ApplyHangs || faults.RaftStalled {
		next.unappliedSince = cmp.Or(old.unappliedSince, time.Now())
	}
	s.condition.Store(next)
	s.process.listener.SetSilent(faults.Silent || faults.LinkCut)
	s.cluster.regions.SetPresence(s.ID, faults.presence())
	if old != nil {
		close(old.replaced)
	}
}

// Heal ends every fault, and starts the store if it is stopped.
func (s *Store) Heal() error {
	s.SetFaults(Faults{})
	return s.Start()
}

// ExpireConnections makes each open connection to a running store fail when it is next used.
func (s *Store) ExpireConnections() { s.currentProcess().listener.ExpireConnections() }

// LoseNextReply makes the store apply the next write of a command, such as "Commit", and then reset
// all its connections in place of answering.
func (s *Store) LoseNextReply(command string) { s.doomedCommand.Store(&command) }

func (s *Store) takeDoom(command string) bool {
	doomed := s.doomedCommand.Load()
	return doomed != nil && *doomed == command && s.doomedCommand.CompareAndSwap(doomed, nil)
}
