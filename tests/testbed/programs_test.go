package testbed

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTiUPsNewestWholeReleaseIsFound(t *testing.T) {
	home := t.TempDir()
	t.Setenv("TIUP_HOME", home)
	_, err := FindProgram("tiup", "tikv-server")
	require.ErrorContains(t, err, "tiup install tikv")

	for version, mode := range map[string]os.FileMode{"v8.5.2": 0o700, "v8.5.10": 0o700, "v7.5.7": 0o700, "v9.0.0": 0o600} {
		dir := filepath.Join(home, "components", "tikv", version)
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tikv-server"), nil, mode))
	}
	path, err := FindProgram("tiup", "tikv-server")
	require.NoError(t, err)
	require.Equal(t, filepath.Join(home, "components/tikv/v8.5.10/tikv-server"), path)
}
