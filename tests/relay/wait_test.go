package relay

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

// patience only turns a hang into a failure. No test depends on how long anything takes.
const patience = 60 * time.Second

// testContext ends with the test or with our patience. It has no deadline, which gRPC would send
// along and enforce on the backend, hiding a relay that fails to pass a cancellation on.
func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	timer := time.AfterFunc(patience, cancel)
	t.Cleanup(func() { timer.Stop() })
	return ctx
}

func await[T any](t *testing.T, events <-chan T, what string) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		require.FailNow(t, "gave up waiting for "+what)
		panic("unreachable")
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	require.NoError(t, wait.Until(testContext(t), what, condition))
}

func awaitLog(t *testing.T, sidecar *harness.Sidecar, text string) {
	t.Helper()
	require.NoError(t, sidecar.WaitLog(text))
}

func awaitAll[T any](t *testing.T, events <-chan T, count int, what string) {
	t.Helper()
	for range count {
		await(t, events, what)
	}
}
