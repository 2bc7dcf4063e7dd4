package cluster

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// pdGroup is what PD's members have in common.
type pdGroup struct {
	repliesToLose sync.Map // Its keys are etcd methods.

	mu      sync.Mutex
	members []*PDMember
	joined  int // Names and ids are never reused.
}

func (c *Cluster) foundPD() error {
	for range c.config.PDMembers {
		if _, err := c.AddPDMember(); err != nil {
			return err
		}
	}
	return nil
}

// PDMembers returns all members, running or not.
func (c *Cluster) PDMembers() []*PDMember {
	c.pd.mu.Lock()
	defer c.pd.mu.Unlock()
	return slices.Clone(c.pd.members)
}

// PDAddrs returns the addresses to give a client or a sidecar.
func (c *Cluster) PDAddrs() []string {
	var addrs []string
	for _, member := range c.PDMembers() {
		addrs = append(addrs, member.Addr)
	}
	return addrs
}

// AddPDMember starts a further member, on a new port.
func (c *Cluster) AddPDMember() (*PDMember, error) {
	addr, err := c.newAddr()
	if err != nil {
		return nil, err
	}
	defer c.reviewPDLeader()
	c.pd.mu.Lock()
	c.pd.joined++
	member := &PDMember{Name: fmt.Sprintf("pd-%d", c.pd.joined), Addr: addr, id: c.ID + uint64(c.pd.joined), cluster: c}
	c.pd.mu.Unlock()
	// It is listed only once it runs, or joining could cost a small group its majority.
	if err := member.Start(); err != nil {
		return nil, err
	}
	c.pd.mu.Lock()
	defer c.pd.mu.Unlock()
	c.pd.members = append(c.pd.members, member)
	return member, nil
}

// Remove takes the member off the list and stops it. If it led, another takes over.
func (m *PDMember) Remove() {
	group := &m.cluster.pd
	group.mu.Lock()
	group.members = slices.DeleteFunc(group.members, func(other *PDMember) bool { return other == m })
	group.mu.Unlock()
	m.cluster.reviewPDLeader()
	m.Stop()
}

// StopPD kills every member and the etcd behind them. No lease expires until StartPD.
func (c *Cluster) StopPD() {
	for _, member := range c.PDMembers() {
		member.Stop()
	}
	c.etcd.Kill()
}

// StartPD starts etcd on its data, where it gives every lease a new term, and then every member.
func (c *Cluster) StartPD() error {
	if err := c.etcd.Run(); err != nil {
		return err
	}
	for _, member := range c.PDMembers() {
		if err := member.Start(); err != nil {
			return err
		}
	}
	return nil
}

// PDLeader returns the member that leads, or nil.
func (c *Cluster) PDLeader() *PDMember {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pdLeader
}

// SetPDLeader hands the leadership to a member. With nil, PD has no leader until the next call, or
// until a member stops or starts.
func (c *Cluster) SetPDLeader(member *PDMember) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pdLeader = member
}

// pdServes reports whether PD has a leader that is not just named.
func (c *Cluster) pdServes() bool {
	leader := c.PDLeader()
	return leader != nil && leader.IsReachable()
}

// reviewPDLeader has a leader that is gone replaced, provided that most members are left.
func (c *Cluster) reviewPDLeader() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config.PDElectionTime == 0 || c.pdLeader == nil || c.pdLeader.IsReachable() {
		c.electPDLeader()
	} else if c.pdElection == nil {
		c.pdElection = time.AfterFunc(c.config.PDElectionTime, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.electPDLeader()
		})
	}
}

func (c *Cluster) electPDLeader() {
	if c.pdElection != nil {
		c.pdElection.Stop()
		c.pdElection = nil
	}
	members := c.PDMembers()
	voters := slices.DeleteFunc(slices.Clone(members), func(m *PDMember) bool { return !m.IsReachable() })
	if 2*len(voters) <= len(members) {
		c.pdLeader = nil
	} else if !slices.Contains(voters, c.pdLeader) {
		c.pdLeader = voters[0]
	}
}
