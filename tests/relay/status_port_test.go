package relay

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/stub"
)

// sidecarOfStore has a PD that lists one store. The address map keeps all its hosts on loopback.
func sidecarOfStore(t *testing.T, address, statusAddress string, flags ...string) (*harness.Sidecar, *metapb.Store) {
	listener := listen(t)
	pd := stub.NewPD(listener.Addr().String(), address)
	pd.Stores[0].StatusAddress = statusAddress
	t.Cleanup(pd.Serve(listener))
	sidecar := startSidecar(t, listener.Addr().String(), append(flags, "--address-map", "tikv.invalid=127.0.0.1")...)
	store, err := stub.LookUpStore(testContext(t), sidecar.Addr, stub.LeaderStoreID)
	require.NoError(t, err)
	return sidecar, store
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return ":" + port
}

func TestStatusServerIsReachedAtTheStoresListener(t *testing.T) {
	listener := listen(t)
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(describeRequest)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go server.Serve(listener)
	t.Cleanup(func() { server.Close() })
	storeAddress := "tikv.invalid" + portOf(startBackend(t, listen(t), nil).ownAddress())

	// TiDB takes the store's host in place of a local one.
	for _, host := range []string{"tikv.invalid", "0.0.0.0", "127.0.0.2"} {
		t.Run(host, func(t *testing.T) {
			_, store := sidecarOfStore(t, storeAddress, host+portOf(listener.Addr().String()))
			require.Equal(t, store.Address, store.StatusAddress)
			require.NoError(t, callEcho(testContext(t), dial(t, store.Address), "gRPC goes to the store"))
			for _, version := range []int{1, 2} {
				transport := &http.Transport{Protocols: new(http.Protocols)}
				transport.Protocols.SetHTTP1(version == 1)
				transport.Protocols.SetUnencryptedHTTP2(version == 2)
				defer transport.CloseIdleConnections()
				response, err := (&http.Client{Transport: transport}).Post("http://"+store.StatusAddress+"/config", "application/json", nil)
				require.NoError(t, err)
				body, err := io.ReadAll(response.Body)
				require.NoError(t, err)
				require.Equal(t, version, response.ProtoMajor)
				require.Equal(t, "POST /config", string(body))
			}
		})
	}
}

func TestStatusAddressStaysRealOnlyOnTheListenersHost(t *testing.T) {
	unused := reservePorts(t)
	_, store := sidecarOfStore(t, unused.Addr(0), unused.Addr(1))
	require.Equal(t, unused.Addr(1), store.StatusAddress, "all is on loopback")

	status := "tikv.invalid" + portOf(unused.Addr(1))
	_, store = sidecarOfStore(t, "tikv.invalid"+portOf(unused.Addr(0)), status, "--advertise-host", "192.0.2.7")
	require.Equal(t, store.Address, store.StatusAddress, "BR would join the listener's host with the real port")
}

func TestHTTP2ToAServerThatIsAwayIsNoSuccess(t *testing.T) {
	unused := reservePorts(t)
	listener := listen(t)
	pd := stub.NewPD(listener.Addr().String(), unused.Addr(0))
	pd.Stores[0].StatusAddress = unused.Addr(1)
	stopPD := pd.Serve(listener)
	sidecar := startSidecar(t, listener.Addr().String())
	store, err := stub.LookUpStore(testContext(t), sidecar.Addr, stub.LeaderStoreID)
	require.NoError(t, err)
	stopPD()

	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	for _, address := range []string{sidecar.Addr, store.Address} {
		response, err := (&http.Client{Transport: transport}).Post("http://"+address+"/config", "application/json", nil)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
		require.Contains(t, string(body), "tikv-sidecar: ")
	}
}

func TestAStatusAddressIsNoWayIntoTheAdminAddress(t *testing.T) {
	unused := reservePorts(t)
	listener := listen(t)
	pd := stub.NewPD(listener.Addr().String(), unused.Addr(0))
	pd.Stores[0].StatusAddress = unused.Addr(1)
	t.Cleanup(pd.Serve(listener))
	sidecar := startSidecar(t, listener.Addr().String(), "--address-map", unused.Addr(1)+"="+unused.Addr(2))
	sidecar.AdminAddr = unused.Addr(2)
	require.NoError(t, sidecar.Upgrade("--admin", sidecar.AdminAddr))
	store, err := stub.LookUpStore(testContext(t), sidecar.Addr, stub.LeaderStoreID)
	require.NoError(t, err)
	response, err := http.Post("http://"+store.Address+"/v1/mode", "application/json", strings.NewReader(`{"mode":"observe"}`))
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusForbidden, response.StatusCode)
	require.Contains(t, string(body), "the sidecar has only relayed it")
}

func TestHTTPToAStoreWithoutAStatusAddressIsRefusedWithTheCause(t *testing.T) {
	_, store := sidecarOfStore(t, reservePorts(t).Addr(0), "")
	require.Empty(t, store.StatusAddress)
	response, err := http.Get("http://" + store.Address + "/config")
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	require.Contains(t, string(body), "no status address for store 1")
}
