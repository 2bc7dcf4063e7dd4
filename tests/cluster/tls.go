package cluster

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tikv-sidecar/tests/harness/certs"
)

// Handshake is a client certificate that a server has accepted on a new connection.
type Handshake struct {
	Server     string // Such as "store 1" or "pd-2".
	CommonName string
	Serial     string
}

// trust is how every server judges client certificates, and what they have accepted.
type trust struct {
	mu          sync.Mutex
	authorities []byte // PEM.
	clockAhead  time.Duration
	handshakes  []Handshake
}

// identity lets a store or a PD member take another certificate than its own.
type identity struct {
	replacement atomic.Pointer[tls.Certificate]
}

// SetCertificate makes the server present a pair on new connections, also after a restart.
func (i *identity) SetCertificate(pair certs.Pair) { i.replacement.Store(pair.Certificate()) }

// Handshakes returns the accepted client certificates, oldest first.
func (c *Cluster) Handshakes() []Handshake {
	c.trust.mu.Lock()
	defer c.trust.mu.Unlock()
	return slices.Clone(c.trust.handshakes)
}

// TrustOnly makes every server accept, on new connections, only the clients of these authorities.
func (c *Cluster) TrustOnly(authorities ...*certs.Authority) {
	c.trust.mu.Lock()
	defer c.trust.mu.Unlock()
	c.trust.authorities = certs.Roots(authorities...)
}

// AgeCertificates moves on the clock by which servers judge the clients of new connections, so that
// a test need not wait for a certificate to expire.
func (c *Cluster) AgeCertificates(by time.Duration) {
	c.trust.mu.Lock()
	defer c.trust.mu.Unlock()
	c.trust.clockAhead += by
}

// serverTLS requires a client certificate. The server's own names only the host that it advertises.
func (c *Cluster) serverTLS(server, advertised string, id *identity, protocols ...string) *tls.Config {
	host, _, _ := net.SplitHostPort(advertised)
	own := c.config.TLS.Issue(certs.Spec{CommonName: server, Hosts: []string{host}}).Certificate()
	record := func(state tls.ConnectionState) error {
		c.trust.mu.Lock()
		defer c.trust.mu.Unlock()
		leaf := state.PeerCertificates[0]
		c.trust.handshakes = append(c.trust.handshakes, Handshake{server, leaf.Subject.CommonName, leaf.SerialNumber.String()})
		return nil
	}
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c.trust.mu.Lock()
		defer c.trust.mu.Unlock()
		now := time.Now().Add(c.trust.clockAhead)
		return &tls.Config{
			Certificates: []tls.Certificate{*cmp.Or(id.replacement.Load(), own)}, NextProtos: protocols,
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: certs.Pool(c.trust.authorities),
			Time: func() time.Time { return now }, VerifyConnection: record,
		}, nil
	}}
}
