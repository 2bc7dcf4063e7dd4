package e2e

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/harness/wire"
)

var (
	authority      = certs.NewAuthority("cluster CA")
	otherAuthority = certs.NewAuthority("other CA")

	// secured keeps a restarted store's leaders where they are.
	secured = cluster.Config{TLS: authority, Regions: suiteRegions, ManualElections: true}

	anHourAgo = time.Now().Add(-time.Hour)
	loopback  = certs.SidecarSpec.Hosts
)

// useTLS gives client-go certificates for the whole process, so the test must not be parallel.
func useTLS(t *testing.T, transport clients.Transport) {
	transport.TLS = save(t, authority.Issue(certs.ClientSpec))
	t.Cleanup(transport.Use())
}

func save(t *testing.T, pair certs.Pair) certs.Files {
	files, err := pair.Write(t.TempDir())
	require.NoError(t, err)
	return files
}

// trusting changes whom the holder of a pair trusts.
func trusting(pair certs.Pair, authorities ...*certs.Authority) certs.Pair {
	pair.CA = certs.Roots(authorities...)
	return pair
}

// clientTLS is nil for a plaintext client.
func (e *env) clientTLS() *tls.Config {
	config, err := clients.TLSConfig(e.clientFiles)
	e.NoError(err)
	return config
}

func schemeOf(config *tls.Config) string {
	if config == nil {
		return "http://"
	}
	return "https://"
}

// wireAs returns another client on this path, with connections of its own.
func (e *env) wireAs(config *tls.Config) *wire.Client {
	client := wire.NewTLS(e.pdAddrs()[0], e.clusterID, config)
	e.t.Cleanup(client.Close)
	return client
}

// presentedSerial returns the serial number of the certificate that a new connection is shown.
func (e *env) presentedSerial(addr string) string {
	e.t.Helper()
	conn, err := (&tls.Dialer{Config: e.clientTLS()}).DialContext(e.ctx, "tcp", addr)
	e.NoError(err)
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String()
}

// serialsSeenBy lists the client certificates that a server has accepted, oldest first.
func (e *env) serialsSeenBy(server string) (serials []string) {
	for _, handshake := range e.cluster.Handshakes() {
		if handshake.Server == server {
			serials = append(serials, handshake.Serial)
		}
	}
	return serials
}

// requireClusterSawOnly checks the certificate on every connection that the cluster has accepted.
func (e *env) requireClusterSawOnly(serial string) {
	e.t.Helper()
	e.NotEmpty(e.cluster.Handshakes())
	for _, handshake := range e.cluster.Handshakes() {
		e.Equal(serial, handshake.Serial, handshake.Server)
	}
}

// waitUntilServed reads a key from the store that leads it, until that works.
func (e *env) waitUntilServed(key []byte) {
	e.t.Helper()
	e.waitUntil("the store serves", func() bool {
		return e.send(wire.Batch, wire.RawGet(e.atLeader(key), key)).served()
	})
}

// unusedAddr returns a loopback address on which nothing listens, unless the test does.
func unusedAddr(t *testing.T) string {
	block, err := ports.Reserve()
	require.NoError(t, err)
	t.Cleanup(block.Release)
	return block.Addr(0)
}
