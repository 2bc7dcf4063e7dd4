package e2e

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wire"
)

var wrongName = certs.Spec{Hosts: []string{"elsewhere.invalid"}}

// requireProbesDistrustIllStore must come before any client asks for the store.
func (e *env) requireProbesDistrustIllStore() {
	e.t.Helper()
	store, err := e.sidecar.WaitState(illStore, "down")
	e.NoError(err)
	e.Positive(e.metric("tls_handshake_failures_total", "side", "upstream"))
	cause := regexp.MustCompile(`(?i)store 1 .*certificate`)
	e.waitUntil("the operator is told the cause", func() bool { return cause.MatchString("store 1 " + store.Reason + "\n" + e.sidecar.Log()) })
	e.requireNothingReachesIllStore()
}

func (e *env) requireNothingReachesIllStore() {
	e.t.Helper()
	for _, transport := range wire.Transports {
		ctx, cancel := context.WithTimeout(e.ctx, briefWait)
		got := e.attempt(ctx, e.storeAddr(illStore), transport, wire.RawPut(e.atIllStore(illKey), illKey, "v"))
		cancel()
		e.False(got.served(), "%v", got)
	}
	// Other stores may forward probes to it, and a count that is taken later can only be higher.
	arrived := e.cluster.CountRequests(cluster.Requests{Store: illStore})
	e.LessOrEqual(arrived, e.cluster.CountRequests(cluster.Requests{Store: illStore, Forwarded: true}))
	e.Zero(e.clientRequests(0, "RawPut", ""))
	e.waitUntilServed(e.cluster.KeysLedBy(followerStore)[0])
}

func TestStoreWithABadCertificateGetsNothing(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string]certs.Pair{
		"wrong name": authority.Issue(wrongName),
		"another CA": otherAuthority.Issue(certs.Spec{Hosts: loopback}),
		"expired":    authority.Issue(certs.Spec{Hosts: loopback, NotAfter: anHourAgo}),
	}, func(t *testing.T, bad certs.Pair) {
		e := newDirectEnv(t, secured)
		e.cluster.Store(illStore).SetCertificate(bad)
		e.requireNothingReachesIllStore()
		// In passthrough, no verdict keeps a client's request from dialling the store.
		e.throughSidecar("passthrough").requireNothingReachesIllStore()
		e.waitUntil("the refusal is counted", func() bool { return e.metric("tls_handshake_failures_total", "side", "upstream") > 0 })
		e.NoError(e.sidecar.Stop())
		e.throughSidecar("enforce").requireProbesDistrustIllStore()

		e.cluster.Store(illStore).SetCertificate(authority.Issue(certs.Spec{Hosts: loopback}))
		e.requireBackInService(illKey)
	})
}

func (e *env) setPDCertificates(pair certs.Pair) {
	for _, member := range e.cluster.PDMembers() {
		member.SetCertificate(pair)
	}
}

func TestPDWithTheWrongNameIsNotBelieved(t *testing.T) {
	t.Parallel()
	e := newDirectEnv(t, secured)
	e.setPDCertificates(authority.Issue(wrongName))
	_, err := e.wire.StoreAddr(e.ctx, illStore)
	e.ErrorContains(err, "certificate", "a direct client")

	e.launchSidecar("enforce")
	e.NoError(e.sidecar.WaitAlive())
	e.waitUntil("the status blames the certificate", func() bool {
		status, err := e.sidecar.Status()
		e.NoError(err)
		e.False(status.PD.Reachable)
		return strings.Contains(status.PD.Problem, "certificate")
	})
	e.Zero(e.cluster.CountPDCalls(cluster.PDCalls{}))

	e.setPDCertificates(authority.Issue(certs.Spec{Hosts: loopback}))
	e.NoError(e.sidecar.WaitReady())
	e.waitForTimestamp()
	e.NoError(e.getPDVersion(&http.Transport{TLSClientConfig: e.clientTLS()}))

	// Each HTTP/1.1 connection has a dial of its own.
	e.setPDCertificates(authority.Issue(wrongName))
	e.Error(e.getPDVersion(&http.Transport{TLSClientConfig: e.clientTLS()}))
}

// requireForwardingWorks writes to the ill store by way of another.
func (e *env) requireForwardingWorks() {
	e.t.Helper()
	ctx := withHeader(e.ctx, "tikv-forwarded-host", e.storeAddr(illStore))
	e.requireServed(e.attempt(ctx, e.storeAddr(followerStore), wire.Batch, wire.RawPut(e.atIllStore(illKey), illKey, "v")))
	e.Contains(e.cluster.ForwardTargets(), e.cluster.Store(illStore).AdvertisedAddr())
}

// A store or a PD member would dial such a host with its own certificate.
func TestForwardingHeadersReachOnlyWhatPDNames(t *testing.T) {
	t.Parallel()
	forEachCase(t, map[string]string{"direct": "", "enforce": "enforce", "passthrough": "passthrough"}, func(t *testing.T, mode string) {
		e := newDirectEnv(t, secured)
		stranger, err := e.cluster.StartStrangerAt(unusedAddr(t))
		e.NoError(err)
		if mode != "" {
			e.throughSidecar(mode)
		}
		strangerURL, pdAddr := "https://"+stranger.Addr(), e.pdAddrs()[0]
		for _, transport := range wire.Transports {
			for _, target := range []string{stranger.Addr(), pdAddr} {
				ctx := withHeader(e.ctx, "tikv-forwarded-host", target)
				got := e.attempt(ctx, e.storeAddr(followerStore), transport, wire.RawPut(e.atIllStore(illKey), illKey, "v"))
				e.Error(got.failure, "%v", got)
			}
		}
		// The sidecar may drop this header or refuse the call.
		ctx := withHeader(e.ctx, "pd-forwarded-host", strangerURL)
		e.wire.StoreAddr(ctx, illStore)
		e.openTimestamps(ctx, e.wire.PD)()

		for _, target := range []string{stranger.Addr(), pdAddr, strangerURL} {
			if e.sidecar == nil {
				e.Contains(e.cluster.ForwardTargets(), target)
			} else {
				e.NotContains(e.cluster.ForwardTargets(), target)
			}
		}
		e.Zero(e.cluster.CountDials(stranger.Name()))
		e.requireForwardingWorks()
	})
}
