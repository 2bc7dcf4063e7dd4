// Package testbed starts a cluster of three stores and three PD members, simulated or real, behind
// one interface, so that one workload and one set of checks serve both. docs/contributors/testing.md says how each
// fault is made.
package testbed

import (
	"context"

	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/testbed/network"
)

// Stores and PD members are numbered from 1.
const (
	Stores    = 3
	PDMembers = 3
)

// Keyspace is the one that a cluster on API V2 has its regions in.
const Keyspace = "drill"

// ReadPoolSize is how many reads a store's pool takes before it is full. TiKV's default is some
// thousands, which a drill's few reads a second would take minutes to fill.
const ReadPoolSize = 100

// Fault is something that can be wrong with a store.
type Fault string

// The faults. Killed and Frozen need no failpoint.
const (
	Killed              Fault = "killed"                // SIGKILL.
	Frozen              Fault = "frozen"                // SIGSTOP.
	RaftStalled         Fault = "raft-stalled"          // Reads pile up once the leases end, and the leaders leave by election.
	ReadPoolHung        Fault = "read-pool-hung"        // Transactional reads block the pool's threads. Raft is sound.
	CoprocessorPoolHung Fault = "coprocessor-pool-hung" // The same for DAG requests. For Options.SeparateReadPools.
	WritesThrottled     Fault = "writes-throttled"      // 30% of writes are answered busy.
	ReadsSlow           Fault = "reads-slow"            // 30% of transactional point reads keep a thread for 300 ms.
	DiskSlow            Fault = "disk-slow"             // Each write of the Raft log takes 700 ms, until PD evicts the store.
	ApplyHung           Fault = "apply-hung"            // Committed entries are not applied.
)

// Options describes a cluster. The zero value is a simulated one with TiKV's own timeouts.
type Options struct {
	// Binaries is the directory of tikv-server and pd-server, or "tiup". Empty is the simulator.
	Binaries string
	// Regions is 60 if it is zero. Region i holds cluster.Key(i, ...), raw or transactional, and
	// starts out led by store i%Stores+1. On API V2 there are as many again, since raw keys lie apart.
	Regions int
	APIV2   bool
	// SeparateReadPools gives the coprocessor pools of its own, one for each priority.
	SeparateReadPools bool
	// TLS puts every server behind mutual TLS, with certificates of this authority.
	TLS *certs.Authority
	// QuickElections shortens Raft's timeouts to about a fifth, for runs that count faults and not seconds.
	QuickElections bool
	// Unlinked puts real servers on plain loopback, for runs that measure cost: the link copies every
	// packet through this process.
	Unlinked bool
}

// Servers is what differs between the two kinds of cluster. Its methods are safe for concurrent use.
type Servers interface {
	// Describe names the servers and their versions.
	Describe() string

	// The addresses are those that PD lists, on network.ServerHost.
	PDAddrs() []string
	StoreAddr(store int) string
	StoreID(store int) uint64

	// Supports returns a harness.ErrUnavailable with the reason, if Strike cannot make the fault.
	Supports(fault Fault) error
	Strike(store int, fault Fault) error
	// Lift ends one fault other than Killed and Frozen, and leaves the rest.
	Lift(ctx context.Context, store int, fault Fault) error
	// Heal ends the store's faults. It starts a killed store again, and returns once that serves.
	Heal(ctx context.Context, store int) error

	// Evict has PD move the store's leaders away and keep them away. It does not wait for that.
	Evict(ctx context.Context, store int) error
	// Readmit ends an eviction. Only TransferLeader brings leaders back.
	Readmit(ctx context.Context, store int) error
	// TransferLeader asks PD to move one region's leader. It does not wait for that.
	TransferLeader(ctx context.Context, region uint64, store int) error

	// PDLeader returns the leading member's number.
	PDLeader(ctx context.Context) (int, error)
	KillPD(member int)
	RestartPD(ctx context.Context, member int) error

	Close() error
}

// Cluster is running servers, and the link that joins this process to them.
type Cluster struct {
	Servers
	Link    *network.Link
	Options Options
}
