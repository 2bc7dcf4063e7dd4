package cluster

import (
	"cmp"
	"fmt"
	"time"

	"tikv-sidecar/tests/cluster/internal/regions"
	"tikv-sidecar/tests/harness/certs"
)

// MaxRegions is the most regions that a cluster can start with.
const MaxRegions = 1_000_000

// Config describes a cluster. A zero field takes the default in its comment.
type Config struct {
	Stores    int // 5, with ids from 1.
	PDMembers int // 3, of which the first leads.
	Regions   int // 20. Region i holds Key(i, ...) and starts out led by store i%Stores+1.

	// Keyspace puts the stores on API V2, and names the one keyspace. It has Regions raw regions, and
	// as many transactional ones after them. Cluster.RegionOf then wants keys with their prefix.
	Keyspace string

	// ElectionTimeout is how long followers go on naming a dead leader, at least: 900 ms.
	ElectionTimeout time.Duration
	// CampaignTime is how long they then name no leader: 100 ms.
	CampaignTime time.Duration
	// FullRaft adds what makes TiKV's elections late and uneven, in proportion to ElectionTimeout:
	// random timeouts, followers that doze, leases, and leaders that a restart deposes.
	FullRaft bool
	// RaftKeepalive is how long after a store falls silent its peers notice, and wake its followers: never.
	RaftKeepalive time.Duration
	// HeartbeatDelay is how late PD learns of a new leader, split or moved peer: at once.
	HeartbeatDelay time.Duration
	// ManualElections leaves a dead store's regions without a leader until Store.MoveLeaders.
	ManualElections bool
	// PDElectionTime is how long PD's members go on naming a leader that is gone: not at all.
	PDElectionTime time.Duration
	// InspectInterval is how often a store times its raftstore, for its slow score and its health
	// service: never.
	InspectInterval time.Duration
	// ForwardTimeout is how long a store tries to reach the one that it is to forward to: not at all.
	ForwardTimeout time.Duration

	// ReadPoolSize is how many reads of one priority a pool takes, running or queued: 8,000.
	ReadPoolSize int
	// SeparateReadPools gives the coprocessor pools of its own, one for each Context.priority.
	SeparateReadPools bool

	// StoreVersion is the release that stores claim to be: 8.5.0. Before 7.3 they lack EventFeedV2.
	StoreVersion string
	// ResolvedTSInterval is how often change feeds get a resolved timestamp: 1 s.
	ResolvedTSInterval time.Duration
	// ScanTime is how long an incremental scan that finds nothing holds its slot: 1 ms.
	ScanTime time.Duration

	// TLS puts every store and PD member behind mutual TLS, with certificates of this authority.
	TLS *certs.Authority
	// Advertise returns the HOST:PORT that PD lists for a server, such as "store 1" or "pd-2": the
	// address that it listens on.
	Advertise func(server, listenAddr string) string

	// GzipReplies makes stores compress for every caller that accepts it. Otherwise they compress
	// only for callers that do.
	GzipReplies bool
	// TraceConnections enables Cluster.Connections, at a cost for each connection.
	TraceConnections bool
}

// WithTiKVTimeouts returns the configuration with the timeouts that TiKV and PD have by default.
func (c Config) WithTiKVTimeouts() Config {
	c.FullRaft = true
	c.ElectionTimeout = 10 * time.Second
	c.CampaignTime = 50 * time.Millisecond
	c.RaftKeepalive = 13 * time.Second // A ping after 10 s of silence, and 3 s for its answer.
	c.HeartbeatDelay = 10 * time.Millisecond
	c.PDElectionTime = 11 * time.Second // etcd's election, and then the old leader's renewed lease.
	c.InspectInterval = 100 * time.Millisecond
	c.ForwardTimeout = 3 * time.Second
	return c
}

func (c Config) withDefaults() Config {
	c.Stores = cmp.Or(c.Stores, 5)
	c.PDMembers = cmp.Or(c.PDMembers, 3)
	c.Regions = cmp.Or(c.Regions, 20)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, 900*time.Millisecond)
	c.CampaignTime = cmp.Or(c.CampaignTime, 100*time.Millisecond)
	c.ReadPoolSize = cmp.Or(c.ReadPoolSize, 2000*readPoolThreads)
	c.StoreVersion = cmp.Or(c.StoreVersion, version)
	c.ResolvedTSInterval = cmp.Or(c.ResolvedTSInterval, time.Second)
	c.ScanTime = cmp.Or(c.ScanTime, time.Millisecond)
	return c
}

func (c Config) validate() error {
	if c.Stores < 1 || c.PDMembers < 1 || c.Regions < 1 || c.Regions > MaxRegions {
		return fmt.Errorf("a cluster needs a store, a PD member and 1 to %d regions", MaxRegions)
	}
	return nil
}

func (c Config) timing() regions.Timing {
	return regions.Timing{
		ElectionTimeout: c.ElectionTimeout,
		CampaignTime:    c.CampaignTime,
		FullRaft:        c.FullRaft,
		Keepalive:       c.RaftKeepalive,
		HeartbeatDelay:  c.HeartbeatDelay,
		ManualElections: c.ManualElections,
	}
}
