package testbed

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"
)

// FindProgram returns the path of a program such as tikv-server in a directory. For "tiup" it is that
// of the newest release that TiUP has installed.
func FindProgram(binaries, name string) (string, error) {
	if binaries == "tiup" {
		return findInTiUP(name)
	}
	path, err := filepath.Abs(filepath.Join(binaries, name))
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if err != nil {
		return "", fmt.Errorf("no %s in %s: %w", name, binaries, err)
	}
	return path, nil
}

func findInTiUP(name string) (string, error) {
	home := cmp.Or(os.Getenv("TIUP_HOME"), filepath.Join(os.Getenv("HOME"), ".tiup"))
	component := strings.TrimSuffix(name, "-server")
	dir := filepath.Join(home, "components", component)
	entries, _ := os.ReadDir(dir) // Without it, none is installed.
	newest := ""
	for _, entry := range entries {
		if _, err := FindProgram(filepath.Join(dir, entry.Name()), name); err == nil && semver.Compare(entry.Name(), newest) > 0 {
			newest = entry.Name()
		}
	}
	if newest == "" {
		return "", fmt.Errorf("no %s under %s; run `tiup install %s`", name, dir, component)
	}
	return FindProgram(filepath.Join(dir, newest), name)
}
