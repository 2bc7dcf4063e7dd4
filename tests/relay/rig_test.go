package relay

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/stub"
)

// A route is one way from a client to the backend.
type route string

const (
	direct        route = "direct"
	storeListener route = "store"
	pdListener    route = "pd"
)

var (
	allRoutes     = []route{direct, storeListener, pdListener}
	storeRoutes   = []route{direct, storeListener}
	sidecarRoutes = []route{storeListener, pdListener}
)

// A rig is a backend, and a route to it that is ready for calls.
type rig struct {
	*backend
	route   route
	address string           // What a client dials.
	sidecar *harness.Sidecar // Nil on the direct route.
}

// onRoutes runs a test once for each route, each time with a new backend and sidecar.
func onRoutes(t *testing.T, routes []route, test func(*testing.T, *rig), options ...grpc.ServerOption) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) { test(t, newRig(t, route, options...)) })
	}
}

func newRig(t *testing.T, route route, options ...grpc.ServerOption) *rig {
	listener := listen(t)
	address := listener.Addr().String()
	if route == pdListener {
		backend := startBackend(t, listener, stub.NewPD(address), options...)
		sidecar := startSidecar(t, address)
		return &rig{backend, route, sidecar.Addr, sidecar}
	}
	r := &rig{backend: startBackend(t, listener, nil, options...), route: route}
	r.address, r.sidecar = routeToStore(t, route, address)
	return r
}

// routeToStore returns the address at which a client reaches a store, and any sidecar on the way.
func routeToStore(t *testing.T, route route, storeAddress string) (string, *harness.Sidecar) {
	if route == direct {
		return storeAddress, nil
	}
	sidecar := startSidecar(t, startPD(t, storeAddress))
	address := listenerOf(t, sidecar, stub.LeaderStoreID)
	require.NotEqual(t, storeAddress, address, "the sidecar gave away the store's own address")
	return address, sidecar
}

// memoryCap is a quarter of the longest flood.
const memoryCap = 256 << 20

// capped makes a sidecar that takes more than memoryCap fail its test.
func (r *rig) capped(t *testing.T) *rig {
	if r.sidecar != nil {
		require.NoError(t, r.sidecar.CapMemory(memoryCap))
	}
	return r
}

// trusted keeps a store that is slow under a test's load from being judged by its probes.
func (r *rig) trusted(t *testing.T) *rig {
	if r.sidecar != nil {
		require.NoError(t, r.sidecar.PinStore(stub.LeaderStoreID, "trusted", time.Hour))
	}
	return r
}

func metric(t *testing.T, sidecar *harness.Sidecar, name string, labels ...string) int {
	metrics, err := sidecar.Metrics()
	require.NoError(t, err)
	return int(metrics.Sum("tikv_sidecar_"+name, labels...))
}

func listenerOf(t *testing.T, sidecar *harness.Sidecar, storeID uint64) string {
	store, err := stub.LookUpStore(testContext(t), sidecar.Addr, storeID)
	require.NoError(t, err)
	return store.Address
}

// startPD returns the address of a PD that advertises the stores.
func startPD(t *testing.T, storeAddresses ...string) string {
	listener := listen(t)
	address := listener.Addr().String()
	t.Cleanup(stub.NewPD(address, storeAddresses...).Serve(listener))
	return address
}

func startSidecar(t *testing.T, pdAddress string, flags ...string) *harness.Sidecar {
	sidecar := launchSidecar(t, pdAddress, flags...)
	require.NoError(t, sidecar.WaitReady())
	return sidecar
}

// launchSidecar does not wait for the sidecar. The test fails unless it is alive at the end and
// stops cleanly. It has one worker, so that connections share all that they can.
func launchSidecar(t *testing.T, pdAddress string, flags ...string) *harness.Sidecar {
	sidecar, err := harness.Launch(harness.Options{PD: []string{pdAddress}, Workers: 1, Args: flags})
	require.NoError(t, err)
	sidecar.CloseAfter(t)
	return sidecar
}

func reservePorts(t *testing.T) *ports.Block {
	block, err := ports.Reserve()
	require.NoError(t, err)
	t.Cleanup(block.Release)
	return block
}
