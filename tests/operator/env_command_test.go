package operator

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"tikv-sidecar/tests/harness"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// outcome is what a finished command has left on the terminal.
type outcome struct {
	arguments      []string
	exit           int
	stdout, stderr string
}

func (o outcome) String() string {
	return fmt.Sprintf("%q exited with %d\nstandard output:\n%s\nstandard error:\n%s", o.arguments, o.exit, o.stdout, o.stderr)
}

// run runs the binary to its end, in an empty directory.
func (e *env) run(arguments ...string) outcome {
	e.t.Helper()
	return e.runIn(e.t.TempDir(), arguments...)
}

func (e *env) runIn(dir string, arguments ...string) outcome {
	e.t.Helper()
	binary, err := harness.Binary()
	e.NoError(err)
	var stdout, stderr strings.Builder
	command := exec.CommandContext(e.ctx, binary, arguments...)
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	if err := command.Run(); err != nil {
		e.ErrorAs(err, new(*exec.ExitError))
	}
	got := outcome{arguments, command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	e.NoError(e.ctx.Err(), "it never ended: %v", got)
	return got
}

// ask runs a subcommand against the test's sidecar.
func (e *env) ask(arguments ...string) outcome {
	e.t.Helper()
	return e.run(slices.Concat(arguments, []string{"--admin", e.sidecar.AdminAddr})...)
}

// succeeded returns the output of a command that must have gone well.
func (e *env) succeeded(got outcome) string {
	e.t.Helper()
	e.Zero(got.exit, "%v", got)
	e.Empty(got.stderr, "%v", got)
	e.NotEmpty(got.stdout, "%v", got)
	return got.stdout
}

// requireFailure wants the causes on standard error, and nothing that a script could take for a result.
func (e *env) requireFailure(got outcome, exit int, causes ...string) {
	e.t.Helper()
	e.Equal(exit, got.exit, "%v", got)
	e.Empty(got.stdout, "%v", got)
	for _, cause := range causes {
		e.Contains(got.stderr, cause, "%v", got)
	}
}

func decode[T any](e *env, text string) (value T) {
	e.t.Helper()
	e.NoError(json.Unmarshal([]byte(text), &value), "%s", text)
	return value
}

// askJSON is ask with --json, for a command that must go well.
func askJSON[T any](e *env, arguments ...string) T {
	e.t.Helper()
	return decode[T](e, e.succeeded(e.ask(append(arguments, "--json")...)))
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func linesMatching(text, pattern string) []string {
	wanted := regexp.MustCompile(pattern)
	return slices.DeleteFunc(linesOf(text), func(line string) bool { return !wanted.MatchString(line) })
}
