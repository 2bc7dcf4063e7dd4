package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness"
)

const root = "../.."

func binary(t *testing.T) string {
	t.Helper()
	path, err := harness.Binary()
	require.NoError(t, err)
	return path
}

// run returns the output of a program that must succeed.
func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.Command(program, arguments...)
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(t, err, "%s %q: %s", program, arguments, &complaints)
	return string(output)
}

func source(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}

// captures returns the first group of each match, of which there must be one at least.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, "nothing matches %s in:\n%s", pattern, text)
	return found
}

// setting returns what the sidecar makes of one setting, given arguments that it must accept.
func setting(t *testing.T, key string, arguments ...string) string {
	t.Helper()
	settings := run(t, binary(t), append([]string{"check"}, arguments...)...)
	return captures(t, `(?m)^`+key+` = ['"](.*)['"]$`, settings)[0]
}
