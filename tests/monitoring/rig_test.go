package monitoring

import (
	"context"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/clients"
)

const (
	patience     = 90 * time.Second
	pollInterval = 200 * time.Millisecond
	regionCount  = 20
)

// eventually repeats a check until none of its assertions fails.
func eventually(t *testing.T, check func(t *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, pollInterval)
}

// program returns the first of the names that is on PATH. A missing one fails the test, since a
// skip would go unnoticed.
func program(t *testing.T, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not on PATH; ./dev test installs it", names[0])
	return ""
}

// start runs a program until the test ends, and shows its output if the test fails.
func start(t *testing.T, command *exec.Cmd) *child.Process {
	process, err := child.Start(command)
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Stop(10 * time.Second) // How it ends is no part of any test here.
		if t.Failed() {
			t.Logf("the output of %s:\n%s", command.Path, process.Output())
		}
	})
	return process
}

func startSidecar(t *testing.T, config cluster.Config, options harness.Options) (*cluster.Cluster, *harness.Sidecar) {
	config.Regions = regionCount
	c, err := cluster.Start(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	options.PD = c.PDAddrs()
	sidecar, err := harness.Start(options)
	require.NoError(t, err)
	sidecar.CloseAfter(t)
	return c, sidecar
}

// keepReading has client-go read every region over and over, each on its own so that an ill store
// holds up no other. It returns once each has been read, and thus cached.
func keepReading(t *testing.T, sidecar *harness.Sidecar) {
	client, err := clients.NewRaw([]string{sidecar.Addr})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		readers.Wait()
		client.Close()
	})
	for region := range regionCount {
		key := cluster.Key(region, "watched")
		_, err := client.Get(ctx, key)
		require.NoError(t, err)
		readers.Go(func() {
			for ctx.Err() == nil {
				client.Get(ctx, key) // The faults may fail it.
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}
