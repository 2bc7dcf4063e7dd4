package monitoring

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const alertTestsFile = "../../conf/alerts_test.yml"

func promtool(t *testing.T, input []byte, arguments ...string) {
	command := exec.Command(program(t, "promtool"), arguments...)
	command.Stdin = bytes.NewReader(input)
	output, err := command.CombinedOutput()
	assert.NoError(t, err, "promtool %v:\n%s", arguments, output)
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool(t, nil, "check", "rules", "--lint-fatal", alertsFile)
	promtool(t, nil, "test", "rules", alertTestsFile)
}

func TestEveryAlertIsDocumentedAndFiresInATest(t *testing.T) {
	t.Parallel()
	alerts := captured(t, alertsFile, `- alert: (\w+)`)
	require.NotEmpty(t, alerts)
	assert.ElementsMatch(t, alerts, captured(t, "../../docs/operators/operations.md", "[|,] `(TikvSidecar\\w+)`"))
	assert.Subset(t, captured(t, alertTestsFile, `alertname: (\w+)\s+eval_time: \w+\s+exp_alerts:\s+- `), alerts)
}

// captured returns the pattern's group for each of its matches in a file.
func captured(t *testing.T, path, pattern string) (groups []string) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		groups = append(groups, string(match[1]))
	}
	return groups
}
