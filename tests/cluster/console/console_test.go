package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
)

func TestScriptDrivesTheClusterAndSurvivesMistakes(t *testing.T) {
	c, err := cluster.Start(cluster.Config{ManualElections: true})
	require.NoError(t, err)
	defer c.Close()
	script := `half-dead 1
		slow 1 5ms
		evict 1
		kill 2
		pd-kill 1
		kill 9
		slow 3 soon
		slow 3
		hang 2
		explode
		status
		quit
		kill 3`
	var out strings.Builder
	Console{Cluster: c, Out: &out}.Serve(t.Context(), strings.NewReader(script))

	for _, want := range []string{
		`4 leaders moved`, `no store "9"`, `"soon" is not a duration`, `usage: slow STORE DURATION`,
		`store 2 is not running`, `no command "explode"`,
		`pd-1 .* unreachable`, `pd-2 .* leader`, `store 1 .* half-dead, slow`, `store 2 .* killed`,
	} {
		require.Regexp(t, want, out.String())
	}
	require.True(t, c.Store(3).IsRunning(), "a command after quit was run")
}
