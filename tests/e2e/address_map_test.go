package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/wire"
)

// No test here lets anyone look up a cluster's internal names: each is mapped before it is listed.

var plainAndSecured = map[string]*certs.Authority{"plaintext": nil, "TLS": authority}

// newInternalEnv starts a cluster of three stores whose names resolve nowhere. PD's ports differ
// from the real ones too. It returns the text of a config file that maps them all, and store 4.
func newInternalEnv(t *testing.T, config cluster.Config, others map[string]string) (e *env, settings string) {
	config.Stores, config.ManualElections, config.TraceConnections = 3, true, true
	config.Advertise = func(server, listenAddr string) string {
		if addr, ok := others[server]; ok {
			return addr
		} else if strings.HasPrefix(server, "pd-") {
			return net.JoinHostPort(cluster.InternalHost(server), "2379")
		}
		return cluster.InternalName(server, listenAddr)
	}
	e = newDirectEnv(t, config)
	settings = "[address-map]\n"
	for _, member := range e.cluster.PDMembers() {
		settings += mapping(member.AdvertisedAddr(), member.Addr)
	}
	for id := 1; id <= 4; id++ {
		settings += mapping(cluster.InternalHost(fmt.Sprint("store ", id)), "127.0.0.1")
	}
	e.clusterPD = []string{e.cluster.PDLeader().AdvertisedAddr()}
	return e, settings
}

func mapping(from, to string) string { return fmt.Sprintf("%q = %q\n", from, to) }

// addStoreLeading adds a store, and hands it the ill store's leadership of a key.
func (e *env) addStoreLeading(key []byte) *cluster.Store {
	store, err := e.cluster.AddStore()
	e.NoError(err)
	e.NoError(e.cluster.MovePeer(e.cluster.RegionOf(key).Meta.Id, illStore, store.ID))
	return store
}

// The reports are pingcap/tidb-operator#6274 and #641.
func TestAddressMapReachesAClusterWithInternalNames(t *testing.T) {
	t.Parallel()
	forEachCase(t, plainAndSecured, func(t *testing.T, security *certs.Authority) {
		e, settings := newInternalEnv(t, cluster.Config{TLS: security}, nil)
		e.Regexp(`^store-1\.invalid:`, e.cluster.Store(illStore).Meta().Address, "what a direct client would be told")
		e.throughSidecarWith(harness.Options{Config: settings})
		for _, store := range e.cluster.Stores() {
			e.Regexp(`^127\.0\.0\.1:`, e.storeAddr(store.ID))
			e.Equal(store.AdvertisedAddr(), e.stores()[store.ID].Address)
		}
		memberListsNameOnlyThePath(e)
		pdPortCarriesHTTPEtcdAndHealth(e)
		e.requireForwardingWorks()
		client, keys := e.warmClient()

		joined := e.addStoreLeading(keys[1])
		e.Regexp(`^127\.0\.0\.1:`, e.storeAddr(joined.ID))
		e.readBack(client, keys...)
		e.Equal(1, e.clientRequests(joined.ID, "RawGet", cluster.Served))

		// The only seed goes, so the other members' names must be mapped too.
		e.cluster.PDLeader().Stop()
		e.waitForTimestamp()
		e.waitUntil("PD's HTTP API answers", func() bool { return e.getPDVersion(&http.Transport{TLSClientConfig: e.clientTLS()}) == nil })

		// The hint takes the sidecar's own probes and lookups.
		e.cluster.Store(illStore).SetFaults(halfDead)
		e.cluster.Store(illStore).MoveLeaders()
		e.waitForVerdict("half-dead")
		e.requireHint(e.send(wire.Batch, wire.RawGet(e.atIllStore(illKey), illKey)), illKey)

		for _, connection := range e.cluster.Connections() {
			e.False(connection.FromThisProcess, "a client connected to %s", connection.Server)
		}
	})
}

func TestUnmappedStoreIsNamedAndAReloadMapsIt(t *testing.T) {
	t.Parallel()
	forEachCase(t, plainAndSecured, func(t *testing.T, security *certs.Authority) {
		unreachable := unusedAddr(t)
		e, settings := newInternalEnv(t, cluster.Config{TLS: security}, map[string]string{"store 4": unreachable})
		requireStreamsOpen := e.throughSidecarWith(harness.Options{Config: settings, Args: []string{noDetours}}).holdStreams()
		joined := e.addStoreLeading(illKey)

		got := e.send(wire.Unary, wire.RawGet(e.atLeader(illKey), illKey))
		e.ErrorContains(got.failure, unreachable, "%v", got)
		store, err := e.sidecar.WaitState(joined.ID, "down")
		e.NoError(err)
		e.Equal(unreachable, store.Address)

		e.NoError(e.sidecar.Reload(settings + mapping(unreachable, joined.Addr())))
		e.waitUntilServed(illKey)
		requireStreamsOpen()
	})
}

func TestAdvertisedNameIsVerifiedAndNotTheMappedOne(t *testing.T) {
	t.Parallel()
	e, settings := newInternalEnv(t, cluster.Config{TLS: authority}, nil)
	e.cluster.Store(illStore).SetCertificate(authority.Issue(certs.Spec{Hosts: []string{"127.0.0.1", cluster.InternalHost("store 2")}}))
	e.throughSidecarWith(harness.Options{Config: settings}).requireProbesDistrustIllStore()
	e.NoError(e.sidecar.SetMode("passthrough")) // So that a client's request dials it too.
	e.requireNothingReachesIllStore()
}

func TestCheckRefusesABadAddressMap(t *testing.T) {
	t.Parallel()
	requireCheckPasses(t, "--address-map", "a.invalid=127.0.0.1,b.invalid:20160=[::1]:1")
	for _, entry := range []string{"a.invalid", "a.invalid=", "=127.0.0.1", "a.invalid:20160=127.0.0.1", "a.invalid=127.0.0.1:1", "a.invalid:1=127.0.0.1:99999"} {
		requireCheckNames(t, "address-map", "--address-map", entry)
	}
}

// Go and gRPC match such a name to a certificate that has it without the dot.
func TestAnAdvertisedNameMayEndInADot(t *testing.T) {
	t.Parallel()
	const host = "store.invalid"
	e := newDirectEnv(t, cluster.Config{TLS: authority, Advertise: func(server, listenAddr string) string {
		if server != "store 1" {
			return listenAddr
		}
		return strings.Replace(listenAddr, "127.0.0.1", host+".", 1)
	}})
	store := e.cluster.Store(illStore)
	store.SetCertificate(authority.Issue(certs.Spec{Hosts: []string{host}}))
	direct := e.clientTLS()
	direct.ServerName = host + "."
	_, err := e.wireAs(direct).Send(e.ctx, store.Addr(), wire.Unary, wire.RawGet(e.atIllStore(illKey), illKey))
	e.NoError(err, "a direct client")

	e.throughSidecarWith(harness.Options{Config: "[address-map]\n" + mapping(host+".", "127.0.0.1")})
	e.requireServed(e.send(wire.Unary, wire.RawGet(e.atIllStore(illKey), illKey)))
	e.waitUntil("a probe has arrived", func() bool { return e.sidecarRequests(illStore, "") > 0 })
}
