package cluster

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/metadata"

	"tikv-sidecar/tests/cluster/internal/link"
)

// Outcome is how a store has dealt with a request.
type Outcome string

// The outcomes of a request.
const (
	Pending    Outcome = "pending"    // It is still inside the store.
	Served     Outcome = "served"     // It was run, though it may have met a key error.
	Busy       Outcome = "busy"       // ServerIsBusy.
	NotLeader  Outcome = "not-leader" // NotLeader.
	Misrouted  Outcome = "misrouted"  // Any other region error.
	Unanswered Outcome = "unanswered" // It is not simulated, or its reply was lost.
)

const (
	// HealthCheck is the Command of a gRPC health check.
	HealthCheck = "HealthCheck"
	// GoAgent is the Agent of every Go client.
	GoAgent = "grpc-go"
)

// Requests selects requests that reached a store. A zero field matches every request.
type Requests struct {
	Store       uint64
	Command     string // The method without its "Kv" prefix, such as "RawGet" or "Commit".
	Agent       string // The user-agent up to its first slash.
	Outcome     Outcome
	Forwarded   bool // It came by way of another store.
	ReplicaRead bool // Its context allows a follower to serve it.
}

// PDCalls selects calls that reached a PD member. A zero field matches every call. Each message of
// a stream counts as a call.
type PDCalls struct {
	Member string // The member's name.
	Method string // Such as "GetRegion".
	Agent  string
}

// Connection is one connection that a store or a PD member has accepted.
type Connection struct {
	Server string
	// FromThisProcess tells a client that runs beside the cluster from a program in between.
	FromThisProcess bool
}

type appliedWrite struct{ command, key string }

type counters struct {
	mu             sync.Mutex
	requests       map[Requests]int
	pdCalls        map[PDCalls]int
	applied        map[appliedWrite]int
	forwardTargets map[string]int
	dials          map[string]int
	connections    []Connection
}

// CountRequests returns how many requests match.
func (c *Cluster) CountRequests(want Requests) int {
	return sum(&c.counters, &c.counters.requests, func(r Requests) bool {
		return matches(want.Store, r.Store) && matches(want.Command, r.Command) && matches(want.Agent, r.Agent) &&
			matches(want.Outcome, r.Outcome) && matches(want.Forwarded, r.Forwarded) && matches(want.ReplicaRead, r.ReplicaRead)
	})
}

// CountPDCalls returns how many calls match.
func (c *Cluster) CountPDCalls(want PDCalls) int {
	return sum(&c.counters, &c.counters.pdCalls, func(call PDCalls) bool {
		return matches(want.Member, call.Member) && matches(want.Method, call.Method) && matches(want.Agent, call.Agent)
	})
}

// CountRegionLookups returns how many calls have asked PD about regions. A scan counts once.
func (c *Cluster) CountRegionLookups() int {
	return sum(&c.counters, &c.counters.pdCalls, func(call PDCalls) bool { return isRegionLookup(call.Method) })
}

// TimesApplied returns how often a write command that names a key has been run.
func (c *Cluster) TimesApplied(command string, key []byte) int {
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	return c.counters.applied[appliedWrite{command, string(key)}]
}

// ForwardTargets returns, sorted, every address that a store or a PD member was asked to forward to.
func (c *Cluster) ForwardTargets() []string {
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	return slices.Sorted(maps.Keys(c.counters.forwardTargets))
}

// CountDials returns how many connections a server, such as "store 1" or "pd-2", has accepted.
func (c *Cluster) CountDials(server string) int {
	return sum(&c.counters, &c.counters.dials, func(name string) bool { return name == server })
}

// Connections returns every accepted connection. It needs Config.TraceConnections.
func (c *Cluster) Connections() []Connection {
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	return slices.Clone(c.counters.connections)
}

func (c *Cluster) connectionTracer(server string) func(net.Conn) {
	return func(accepted net.Conn) {
		increment(&c.counters, &c.counters.dials, server)
		if !c.config.TraceConnections {
			return
		}
		connection := Connection{server, link.DialledByThisProcess(accepted)}
		c.counters.mu.Lock()
		defer c.counters.mu.Unlock()
		c.counters.connections = append(c.counters.connections, connection)
	}
}

func (c *counters) count(request Requests) { increment(c, &c.requests, request) }

func (c *counters) countPDCall(call PDCalls) { increment(c, &c.pdCalls, call) }

func (c *counters) noteForwardTarget(addr string) { increment(c, &c.forwardTargets, addr) }

func (c *counters) noteApplied(command string, keys [][]byte) {
	for _, key := range keys {
		increment(c, &c.applied, appliedWrite{command, string(key)})
	}
}

// settle moves a pending request to its outcome.
func (c *counters) settle(request Requests, outcome Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests[request]--
	request.Outcome = outcome
	c.requests[request]++
}

func increment[Key comparable](c *counters, table *map[Key]int, key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if *table == nil {
		*table = map[Key]int{}
	}
	(*table)[key]++
}

func sum[Key comparable](c *counters, table *map[Key]int, match func(Key) bool) (total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, count := range *table {
		if match(key) {
			total += count
		}
	}
	return total
}

func matches[T comparable](want, got T) bool {
	var anything T
	return want == anything || want == got
}

func agentOf(ctx context.Context) string {
	product, _, _ := strings.Cut(header(ctx, "user-agent"), "/")
	return product
}

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[0]
	}
	return ""
}
