package cluster

import (
	"net"
	"strings"
)

// InternalName is a Config.Advertise for a cluster whose names resolve nowhere: "store 1" is
// store-1.invalid, on the port that it listens on. Only an address map can reach it.
func InternalName(server, listenAddr string) string {
	_, port, _ := net.SplitHostPort(listenAddr)
	return net.JoinHostPort(InternalHost(server), port)
}

// InternalHost is the host of an InternalName.
func InternalHost(server string) string { return strings.ReplaceAll(server, " ", "-") + ".invalid" }

// AdvertisedAddr returns the address that PD lists for the store.
func (s *Store) AdvertisedAddr() string { return s.cluster.advertised(s.Name(), s.Addr()) }

// AdvertisedAddr returns the address that PD lists for the member.
func (m *PDMember) AdvertisedAddr() string { return m.cluster.advertised(m.Name, m.Addr) }

func (c *Cluster) advertised(server, listenAddr string) string {
	if c.config.Advertise == nil {
		return listenAddr
	}
	return c.config.Advertise(server, listenAddr)
}
