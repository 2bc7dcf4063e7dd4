package cluster

import "tikv-sidecar/tests/cluster/internal/link"

// The faults of servers that change their IP address behind a name. A server's port stands for its
// name: it says where a new connection goes, and has no hold on an open one. All servers concerned
// must be running.

// SwapAddresses makes two stores trade places. Their connections are reset, and new ones reach the
// wrong store until updateDNS is called.
func (s *Store) SwapAddresses(other *Store) (updateDNS func()) {
	return s.currentProcess().listener.SwapWith(other.currentProcess().listener)
}

// SwapAddresses does to two PD members what Store.SwapAddresses does to stores.
func (m *PDMember) SwapAddresses(other *PDMember) (updateDNS func()) {
	return m.currentListener().SwapWith(other.currentListener())
}

// Relocate moves the member to a new host. Its open connections fall silent, and new ones work.
func (m *PDMember) Relocate() { m.currentListener().StrandConnections() }

func (m *PDMember) currentListener() *link.Listener {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listener
}
