package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/report"
)

func caseThatMeasures(name string, value float64, err error) drillCase {
	return drillCase{
		name: name, sidecarOnly: true, targets: []target{atMost("errors", 0)},
		measure: func(_ context.Context, _ string, figures recorder) error {
			figures.add("errors", value)
			return err
		},
	}
}

func TestAMissFailsTheDrillAfterAllFiguresAreOut(t *testing.T) {
	o := options{jsonPath: filepath.Join(t.TempDir(), "figures.json"), cases: []drillCase{
		caseThatMeasures("first", 1, nil), caseThatMeasures("second", 0, errors.New("no cluster")), caseThatMeasures("third", 0, nil),
	}}
	var out strings.Builder
	require.EqualError(t, run(t.Context(), o, &out), "first missed a target; second broke")
	require.Regexp(t, `(?s)MISSED.*second: BROKE: .*no cluster.*third +sidecar +0`, out.String())
	written, err := report.ReadJSONFile(o.jsonPath)
	require.NoError(t, err)
	require.Len(t, written.Figures, 2)
}

func TestWhatCannotRunIsSkippedWithItsReason(t *testing.T) {
	needsFailpoint := caseThatMeasures("first", 1, fmt.Errorf("%w: no failpoints", harness.ErrUnavailable))
	needsFailpoint.real = true
	var out strings.Builder
	require.NoError(t, run(t.Context(), options{binaries: "bin", cases: []drillCase{needsFailpoint, caseThatMeasures("second", 1, nil)}}, &out))
	require.Regexp(t, `(?s)first: skipped: .*no failpoints.*second: skipped: .*only the simulator`, out.String())
}

func parse(arguments ...string) (options, error) {
	flags := flag.NewFlagSet("drill", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return parseOptions(flags, arguments)
}

func TestRealServersRunEveryScenarioAndNoSweep(t *testing.T) {
	dir := t.TempDir()
	_, err := parse("--real", dir)
	require.ErrorContains(t, err, "no tikv-server in "+dir)
	for _, program := range []string{"tikv-server", "pd-server"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, program), nil, 0o700))
	}
	for arguments, cases := range map[string]int{"--real DIR": len(scenarioCases) + 1, "refused --real DIR": 1, "refused": 2} {
		o, err := parse(strings.Fields(strings.Replace(arguments, "DIR", dir, 1))...)
		require.NoError(t, err)
		require.Len(t, o.cases, cases, arguments)
	}
}
