package packaging

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func fromHelp(t *testing.T, format string) string {
	t.Helper()
	return run(t, root+"/packaging/describe.sh", binary(t), format)
}

func TestManualAndCompletionsNameEveryFlagAndCommand(t *testing.T) {
	t.Parallel()
	help := run(t, binary(t), "--help")
	commands := captures(t, `(?m)^  ([a-z]+)  `, help)
	for _, command := range commands {
		help += run(t, binary(t), command, "--help")
	}
	flags := captures(t, `(?m)^ {2,10}--([a-z-]+)`, help)
	for format, patterns := range map[string]struct{ flag, command string }{
		"man":  {`(?m)^\\fB--([a-z-]+)\\fR`, `(?m)^\\fB([a-z]+)\\fR`},
		"bash": {`[ ']--([a-z-]+)`, `(?m)^ +([a-z]+)\) words`},
		"zsh":  {`'--([a-z-]+)\[`, `'([a-z]+):`},
		"fish": {` -l ([a-z-]+)`, ` -a ([a-z]+) -d`},
	} {
		text := strings.ReplaceAll(fromHelp(t, format), `\-`, "-")
		require.Subset(t, captures(t, patterns.flag, text), flags, format)
		require.ElementsMatch(t, commands, captures(t, patterns.command, text), format)
	}
}

func TestBashCompletes(t *testing.T) {
	t.Parallel()
	script := fromHelp(t, "bash") + `COMP_WORDS=(tikv-sidecar "$@") COMP_CWORD=$#
		_tikv_sidecar tikv-sidecar "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"`
	complete := func(line string) []string {
		return strings.Fields(run(t, "bash", append([]string{"-c", script, "-"}, strings.Split(line, " ")...)...))
	}
	require.Equal(t, []string{"doctor"}, complete("do"))
	require.Equal(t, []string{"--limit"}, complete("explain --lim"))
	require.Empty(t, complete("status --lim"))
	require.Equal(t, []string{"avoided"}, complete("pin 4 a"))
	require.Empty(t, complete("--pd "))
	for _, key := range []string{"mode", "ghost-captures", "log-format", "log-level"} {
		choices := complete("--" + key + " ")
		require.NotEmpty(t, choices, key)
		for _, choice := range choices {
			require.Equal(t, choice, setting(t, key, "--pd=127.0.0.1:1", "--"+key, choice))
		}
	}
}
