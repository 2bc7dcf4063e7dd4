package e2e

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wire"
)

// This test is not parallel, because client-go's certificates are a setting of the whole process.
func TestOperationsGiveTheSameResultsOverTLS(t *testing.T) {
	for name, transport := range map[string]clients.Transport{"batch": {}, "unary": {Unary: true}} {
		t.Run(name, func(t *testing.T) {
			useTLS(t, transport)
			onBothPaths(t, secured, func(e *env) {
				runOperations(e)
				if e.sidecar == nil {
					return
				}
				e.requireClusterSawOnly(e.presentedSerial(e.sidecar.Addr))
				e.Zero(e.metric("interventions_total", "action", "fail"))
				status, err := e.sidecar.Status()
				e.NoError(err)
				e.True(status.TLS)
			})
		})
	}
}

// TiDB Operator's client certificate has no host and cannot serve. Not parallel, as above.
func TestListenersMayHaveACertificateAndAHostOfTheirOwn(t *testing.T) {
	useTLS(t, clients.Transport{})
	e := newDirectEnv(t, secured)
	listenSpec := certs.Spec{CommonName: "listener", Hosts: []string{"localhost"}, Usage: certs.ServerOnly}
	listenPair := authority.Issue(listenSpec)
	listenFiles := save(t, listenPair)
	own := authority.Issue(certs.ClientSpec)
	e.sidecarFiles = save(t, own)
	e.sidecarHost = "localhost"
	e.throughSidecar("enforce", "--listen-cert", listenFiles.Cert, "--listen-key", listenFiles.Key)

	memberListsNameOnlyThePath(e)
	e.Regexp(`^localhost:\d+$`, e.storeAddr(illStore))
	e.requireListenersPresent(listenPair)
	e.requireExpiry("listen-cert", listenPair.Leaf.NotAfter)
	rawBatchesAndScans(e)
	commitProtocols(e)
	e.requireForwardingWorks()
	e.requireClusterSawOnly(own.Leaf.SerialNumber.String())

	renewed := authority.Issue(listenSpec)
	e.NoError(listenFiles.Replace(renewed))
	e.waitUntilListenersPresent(renewed)
}

func TestPlaintextClientsMayBeAllowed(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, secured)
	e.clientFiles = certs.Files{}
	lent := authority.Issue(certs.ClientSpec)
	e.sidecarFiles = save(t, lent)
	e.throughSidecar("enforce", "--insecure-plaintext-clients")
	memberListsNameOnlyThePath(e)
	pdPortCarriesHTTPEtcdAndHealth(e)
	rawBatchesAndScans(e)
	commitProtocols(e)
	e.requireClusterSawOnly(lent.Leaf.SerialNumber.String())
}

func TestHalfDeadStoreIsEscapedOverTLS(t *testing.T) {
	t.Parallel()
	onBothPaths(t, cluster.Config{TLS: authority, Regions: 100}, halfDeadStoreIsEscaped)
}

// Under TLS, a dial of a silent store hangs in the handshake.
func TestStoreThatStallsHandshakesIsEscaped(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, secured)
	e.cluster.Store(illStore).SetFaults(silent)
	e.cluster.Store(illStore).MoveLeaders()
	e.throughSidecar("enforce").waitForVerdict("down")
	e.requireHint(e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey)), illKey)
	e.requireBackInService(illKey)
}

func TestPDPortCarriesEverythingOverTLS(t *testing.T) {
	t.Parallel()
	onBothPaths(t, secured, func(e *env) {
		pdPortCarriesHTTPEtcdAndHealth(e)
		memberListsNameOnlyThePath(e)

		onlyHTTP1 := e.clientTLS()
		onlyHTTP1.NextProtos = []string{"http/1.1"}
		e.NoError(e.getPDVersion(&http.Transport{TLSClientConfig: onlyHTTP1}), "offering only HTTP/1.1")
		e.NoError(e.getPDVersion(&http.Transport{TLSClientConfig: e.clientTLS(), ForceAttemptHTTP2: true}),
			"offering both versions, as curl does")

		before := e.waitForTimestamp()
		if e.sidecar != nil {
			e.cluster.PDLeader().Stop()
			e.Greater(e.waitForTimestamp(), before)
		}
	})
}

func withCRLF(pair certs.Pair) certs.Pair {
	for _, text := range []*[]byte{&pair.CA, &pair.Cert, &pair.Key} {
		*text = bytes.ReplaceAll(*text, []byte("\n"), []byte("\r\n"))
	}
	return pair
}

func TestCertificatesAsPeopleHaveThemServeAndDial(t *testing.T) {
	t.Parallel()
	intermediate := authority.Intermediate("first").Intermediate("second")
	forEachCase(t, map[string]certs.Pair{
		"RSA with CRLF":            withCRLF(authority.Issue(certs.Spec{CommonName: "client", Hosts: loopback, RSA: true})),
		"chain and a CA in a list": trusting(intermediate.Issue(certs.SidecarSpec), otherAuthority, authority),
	}, func(t *testing.T, pair certs.Pair) {
		e := newDirectEnv(t, cluster.Config{TLS: intermediate})
		e.sidecarFiles = save(t, pair)
		e.throughSidecar("enforce")
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			config := e.clientTLS()
			config.MinVersion, config.MaxVersion = version, version
			e.requireAdmitted(config)
		}
		e.Contains(e.serialsSeenBy("store 1"), pair.Serial())
	})
}

// Go and gRPC trust whatever the CA file holds, so a cluster can run without the root in it.
func TestAnIntermediateMayBeTheOnlyAuthority(t *testing.T) {
	t.Parallel()
	issuer := authority.Intermediate("issuer")
	issue := func(by *certs.Authority, spec certs.Spec) certs.Pair {
		return edited(by.Issue(spec), func(p *certs.Pair) { p.CA = issuer.Own() })
	}
	e := newDirectEnv(t, cluster.Config{TLS: issuer})
	e.sidecarFiles, e.clientFiles = save(t, issue(issuer, certs.SidecarSpec)), save(t, issue(issuer, certs.ClientSpec))
	e.redial()
	e.waitUntilServed(illKey)

	e.throughSidecar("enforce")
	e.requireAdmitted(e.clientTLS())
	e.requireRefused("a client of the root", issue(authority, certs.ClientSpec).ClientConfig())
	e.requireRefused("a client of a sibling", issue(authority.Intermediate("sibling"), certs.ClientSpec).ClientConfig())
}
