package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/report"
)

// runOnSaved runs the command on figures that it reads from a file.
func runOnSaved(t *testing.T, figures *report.Report, arguments ...string) (output string, err error) {
	saved := filepath.Join(t.TempDir(), "saved.json")
	require.NoError(t, figures.WriteJSONFile(saved))
	options, err := parseOptions(append(arguments, "--from", saved), io.Discard)
	require.NoError(t, err)
	var out strings.Builder
	err = run(t.Context(), options, &out)
	return out.String(), err
}

func TestOnlyAMeasuredTargetCanFailTheRun(t *testing.T) {
	var figures report.Report
	figures.Add("memory", sidecarPath, "idle_rss_mb", 30)
	output, err := runOnSaved(t, &figures)
	require.NoError(t, err)
	require.Contains(t, output, "not measured")

	figures.Add("memory", sidecarPath, "loaded_rss_mb", 41)
	_, err = runOnSaved(t, &figures)
	require.EqualError(t, err, "missed 1 of 2 measured targets")
}

func TestRunThatMissesATargetStillPrintsAndWritesEverything(t *testing.T) {
	figures := threeRounds()
	figures.Add("memory", sidecarPath, "loaded_rss_mb", 40)
	figures.Add("idle", sidecarPath, "idle_cpu_pct", 0.5)
	jsonFile, chartFile := filepath.Join(t.TempDir(), "figures.json"), filepath.Join(t.TempDir(), "chart.svg")
	output, err := runOnSaved(t, figures, "--json", jsonFile, "--chart", chartFile)
	require.ErrorContains(t, err, "missed")

	require.Regexp(t, `(?s)MISSED.*idle_cpu_pct +0.50 +below 1 +met`, output)
	written, err := report.ReadJSONFile(jsonFile)
	require.NoError(t, err)
	require.Equal(t, figures, written)
	require.FileExists(t, chartFile)
}

func TestSavedFiguresStateTheBuildOfTiKV(t *testing.T) {
	for profile, want := range map[string]string{
		"dev":          "TiKV 8.5.0, profile dev. It is unoptimised",
		"dist_release": "TiKV 8.5.0, profile dist_release.\n",
	} {
		build, err := parseBuild("TiKV \nRelease Version:   8.5.0\nUTC Build Time:    2024-12-19 07:46:17\nProfile:           " + profile)
		require.NoError(t, err)
		output, err := runOnSaved(t, &report.Report{Figures: []report.Figure{build}})
		require.NoError(t, err)
		require.Contains(t, output, want)
	}
	_, err := parseBuild("TiKV")
	require.ErrorContains(t, err, "names no version")
}
