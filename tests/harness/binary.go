package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Binary returns the path of the sidecar: $SIDECAR_BIN, or else build/tikv-sidecar in the
// repository that holds the working directory.
func Binary() (string, error) {
	path := os.Getenv("SIDECAR_BIN")
	if path == "" {
		root, err := repositoryRoot()
		if err != nil {
			return "", err
		}
		path = filepath.Join(root, "build", "tikv-sidecar")
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("no sidecar binary (run ./dev build, or set SIDECAR_BIN): %w", err)
	}
	return filepath.Abs(path)
}

func repositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "tests", "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside the repository: set SIDECAR_BIN")
		}
		dir = parent
	}
}
