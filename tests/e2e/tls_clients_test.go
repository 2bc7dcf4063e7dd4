package e2e

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wire"
)

// tryEveryDoor makes one call of each kind, on new connections, and returns the results by kind.
func (e *env) tryEveryDoor(config *tls.Config) map[string]error {
	storeAddr, client := e.storeAddr(illStore), e.wireAs(config)
	defer client.Close()
	results := map[string]error{"HTTP": e.getPDVersion(&http.Transport{TLSClientConfig: config.Clone()})}
	_, results["PD"] = client.StoreAddr(e.ctx, illStore)
	_, results["etcd"] = etcdserverpb.NewKVClient(client.PDConn).Put(e.ctx, &etcdserverpb.PutRequest{Key: []byte("door")})
	for _, transport := range wire.Transports {
		_, results[string(transport)] = client.Send(e.ctx, storeAddr, transport, wire.RawPut(e.atIllStore(illKey), illKey, "v"))
	}
	e.NoError(e.ctx.Err(), "a call was never answered")
	return results
}

func (e *env) writesArrived() int {
	return e.clientRequests(0, "RawPut", "") + e.cluster.CountPDCalls(cluster.PDCalls{Method: "Put"})
}

func (e *env) requireAdmitted(config *tls.Config) {
	e.t.Helper()
	before := e.writesArrived()
	for door, err := range e.tryEveryDoor(config) {
		e.NoError(err, door)
	}
	e.Equal(before+1+len(wire.Transports), e.writesArrived())
}

func (e *env) requireRefused(who string, config *tls.Config) {
	e.t.Helper()
	before := e.writesArrived()
	for door, err := range e.tryEveryDoor(config) {
		e.Error(err, "%s got in by %s", who, door)
	}
	e.Equal(before, e.writesArrived(), "%s reached the cluster", who)
}

func clientNamed(commonName string) *tls.Config {
	return authority.Issue(certs.Spec{CommonName: commonName, Usage: certs.ClientOnly}).ClientConfig()
}

func TestClientWithoutAValidCertificateIsRefused(t *testing.T) {
	t.Parallel()
	onBothPaths(t, secured, func(e *env) {
		strangers := map[string]*tls.Config{
			"no certificate":         {RootCAs: certs.Pool(authority.Root)},
			"another CA":             trusting(otherAuthority.Issue(certs.ClientSpec), authority).ClientConfig(),
			"a CA of the same name":  trusting(certs.NewAuthority("cluster CA").Issue(certs.ClientSpec), authority).ClientConfig(),
			"an expired certificate": authority.Issue(certs.Spec{CommonName: "client", NotAfter: anHourAgo}).ClientConfig(),
			"a future certificate":   authority.Issue(certs.Spec{CommonName: "client", NotBefore: time.Now().Add(time.Hour)}).ClientConfig(),
			"a server's certificate": authority.Issue(certs.Spec{CommonName: "client", Usage: certs.ServerOnly}).ClientConfig(),
		}
		for who, config := range maps.Clone(strangers) {
			older := config.Clone()
			older.MaxVersion = tls.VersionTLS12
			strangers[who+" on TLS 1.2"] = older
		}
		strangers["plaintext"] = nil

		for who, config := range strangers {
			e.requireRefused(who, config)
		}
		e.requireAdmitted(e.clientTLS())
		if e.sidecar != nil {
			e.waitUntil("the refusals are counted", func() bool {
				return e.metric("tls_handshake_failures_total", "side", "client") >= len(strangers)
			})
			e.requireNobodyEjected()
		}
	})
}

func TestClientThatStallsInTheHandshakeHoldsUpNobody(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, secured, "enforce")
	const startOfAHello = "\x16\x03\x01\x02"
	for _, addr := range []string{e.sidecar.Addr, e.storeAddr(illStore)} {
		for _, sent := range []string{"", startOfAHello, "", startOfAHello} {
			conn, err := net.Dial("tcp", addr)
			e.NoError(err)
			defer conn.Close()
			_, err = conn.Write([]byte(sent))
			e.NoError(err)
		}
	}
	e.requireAdmitted(e.clientTLS())
}

func TestByDefaultOnlyTheSidecarsOwnNameGetsIn(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, secured, "enforce")
	for _, name := range []string{"reports", "", "Client", "client2"} {
		e.requireRefused("the name "+name, clientNamed(name))
	}
	e.NoError(e.sidecar.WaitLog(`common name "reports" is not the sidecar's own, "client"; to lend it cert, list it in cert-allowed-cn`))
	e.requireRefused("its name as a SAN", authority.Issue(certs.Spec{CommonName: "reports", Hosts: []string{"client", "127.0.0.1"}}).ClientConfig())
	e.requireAdmitted(e.clientTLS())
	e.clientFiles = e.sidecarFiles
	e.requireAdmitted(e.clientTLS())
}

func TestTheOwnNameIsThatOfCertAndNotOfListenCert(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, secured)
	listening := save(t, authority.Issue(certs.Spec{CommonName: "listener", Hosts: loopback}))
	e.sidecarFiles = e.clientFiles
	e.throughSidecar("enforce", "--listen-cert", listening.Cert, "--listen-key", listening.Key)
	e.requireRefused("the listener's name", clientNamed("listener"))
	e.requireAdmitted(e.clientTLS())
}

func TestCertificatesWithoutACommonNameAreToldApartByTheirSANs(t *testing.T) {
	t.Parallel()
	withHosts := func(hosts ...string) certs.Pair { return authority.Issue(certs.Spec{Hosts: hosts}) }
	e := newDirectEnv(t, secured)
	e.sidecarFiles = save(t, withHosts("tidb.db.svc", "127.0.0.1"))
	e.clientFiles = e.sidecarFiles
	e.throughSidecar("enforce")
	for _, hosts := range [][]string{nil, loopback, {"reports.db.svc", "127.0.0.1"}} {
		e.requireRefused(fmt.Sprint(hosts), withHosts(hosts...).ClientConfig())
	}
	e.requireAdmitted(withHosts("127.0.0.1", "tidb.db.svc").ClientConfig())
}

func TestOnlyAllowedSANsGetIn(t *testing.T) {
	t.Parallel()
	client := func(name string, hosts ...string) *tls.Config {
		return authority.Issue(certs.Spec{CommonName: name, Hosts: hosts}).ClientConfig()
	}
	const sans = `cert-allowed-san = ["tidb.db.svc", "2001:db8::7", "spiffe://db/cdc"]` + "\n"
	e := newDirectEnv(t, secured)
	e.clientFiles = save(t, authority.Issue(certs.Spec{CommonName: "client", Hosts: []string{"tidb.db.svc"}}))
	e.throughSidecarWith(harness.Options{Config: sans})
	e.requireRefused("a longer name", client("reports", "not-tidb.db.svc"))
	e.NoError(e.sidecar.WaitLog(`"reports" comes with no SAN that is in cert-allowed-san. Its SANs are [not-tidb.db.svc]`))
	e.requireRefused("the sidecar's own name", client("client"))
	e.requireRefused("a SAN as the common name", client("tidb.db.svc"))
	for _, san := range []string{"tidb.db.svc", "2001:db8::7", "spiffe://db/cdc"} {
		e.requireAdmitted(client("other", "first.db.svc", san))
	}

	e.NoError(e.sidecar.Reload(sans + `cert-allowed-cn = ["client"]`))
	e.requireRefused("only the SAN", client("other", "tidb.db.svc"))
	e.requireRefused("only the common name", client("client"))
	e.requireAdmitted(e.clientTLS())
}

func TestOnlyAllowedCommonNamesGetIn(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, secured).throughSidecar("enforce", "--cert-allowed-cn", "client,TiDB Server")
	for _, name := range []string{"", "other", "clien", "client2", "Client", "TiDB", "client,TiDB Server"} {
		e.requireRefused("the name "+name, clientNamed(name))
	}
	e.requireRefused("an allowed name as a SAN", authority.Issue(certs.Spec{CommonName: "other", Hosts: []string{"client"}}).ClientConfig())
	e.requireRefused("an allowed name from another CA", trusting(otherAuthority.Issue(certs.ClientSpec), authority).ClientConfig())
	e.requireAdmitted(clientNamed("client"))
	e.requireAdmitted(clientNamed("TiDB Server"))
}

// The departing client keeps its TLS sessions, which must not outlast its permission.
func TestReloadChangesWhichNamesGetIn(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, secured).throughSidecarWith(harness.Options{Config: `cert-allowed-cn = ["client", "departing"]`})
	departing, arriving := clientNamed("departing"), clientNamed("arriving")
	departing.ClientSessionCache = tls.NewLRUClientSessionCache(8)
	e.requireAdmitted(departing)
	e.requireRefused("a name that is not listed yet", arriving)
	requireStreamsOpen := e.holdStreams()

	e.NoError(e.sidecar.Reload(`cert-allowed-cn = ["client", "arriving"]`))
	e.requireAdmitted(arriving)
	e.requireRefused("a name that is listed no more", departing)
	requireStreamsOpen()
}
