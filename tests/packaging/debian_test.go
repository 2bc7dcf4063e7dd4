package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPackageHoldsServicesThatCanStart(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"apt-get", "dpkg-shlibdeps"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is missing: the package needs Debian and its dpkg-dev", program)
		}
	}
	rules := filepath.Join(filepath.Dir(binary(t)), "cmake_install.cmake")
	if _, err := os.Stat(rules); err != nil {
		t.Skip("the binary is not in a build directory")
	}
	build, tree := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(rules, filepath.Join(build, "cmake_install.cmake")))
	run(t, "bash", "-euo", "pipefail", "-c", `ROOT=$1 BUILD_DIR=$2 TOOLS_DIR=$2 SIDECAR_BIN=$3
		for file in messages debian package; do source "$ROOT/tools/$file.sh"; done
		build_package
		dpkg-deb --raw-extract "$BUILD_DIR"/*.deb "$4/root"`, "-", root, build, binary(t), tree)
	tree = filepath.Join(tree, "root")
	packaged := func(path string) string {
		text, err := os.ReadFile(filepath.Join(tree, path))
		require.NoError(t, err)
		return string(text)
	}

	require.NoError(t, os.WriteFile(tree+"/etc/tikv-sidecar/second.toml",
		[]byte(packaged("usr/share/doc/tikv-sidecar/examples/second.toml")), 0o600))
	// configOf checks a unit against the file that it names, and returns that file.
	configOf := func(unit string) string {
		start := strings.Fields(captures(t, `(?m)^ExecStart=(.*)`, unit)[0])
		program, flag, config := start[0], start[1], start[2]
		require.Regexp(t, `state-dir = .(/var/lib/`+captures(t, `(?m)^StateDirectory=(.*)`, unit)[0]+`).\n`,
			run(t, tree+program, "check", flag, tree+config))
		require.Equal(t, []string{program + " reload " + flag + " " + config}, captures(t, `(?m)^ExecReload=(.*)`, unit))
		require.Contains(t, captures(t, `(?m)^  ([a-z]+)  `, run(t, tree+program, "--help")), "reload")
		return config
	}
	first := configOf(packaged("lib/systemd/system/tikv-sidecar.service"))
	second := configOf(strings.ReplaceAll(packaged("lib/systemd/system/tikv-sidecar@.service"), "%i", "second"))
	require.Equal(t, first+"\n", packaged("DEBIAN/conffiles"))
	for _, key := range []string{"listen", "admin", "store-ports", "state-dir"} {
		require.NotEqual(t, setting(t, key, "--config", tree+first), setting(t, key, "--config", tree+second))
	}
	require.Regexp(t, `(?m)^Depends: .*libnghttp2`, packaged("DEBIAN/control"))
	require.NotContains(t, packaged("DEBIAN/control"), "@")
	for _, path := range []string{
		"man/man1/tikv-sidecar.1.gz", "bash-completion/completions/tikv-sidecar",
		"zsh/vendor-completions/_tikv-sidecar", "fish/vendor_completions.d/tikv-sidecar.fish",
		"doc/tikv-sidecar/examples/alerts.yml", "doc/tikv-sidecar/examples/dashboard.json",
		"doc/tikv-sidecar/examples/tiup-tidb.conf",
	} {
		require.NotEmpty(t, packaged("usr/share/"+path))
	}
}

func TestInstructionsInstallEveryLibrary(t *testing.T) {
	t.Parallel()
	needed := captures(t, `(?m)^need\w*\(.* ([a-z0-9+-]+)\)$`, source(t, "packaging/dependencies.cmake"))
	for _, path := range []string{"docker/Dockerfile", "docs/operators/install.md"} {
		require.Subset(t, strings.Fields(source(t, path)), needed, path)
	}
}
