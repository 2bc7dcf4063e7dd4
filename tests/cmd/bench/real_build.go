package main

import (
	"fmt"
	"os/exec"
	"strings"

	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/testbed"
)

// buildCase is the figure that names the build of TiKV in its path, so that saved figures state it too.
const buildCase = "build"

func recordBuild(binaries string, figures *report.Report) error {
	program, err := testbed.FindProgram(binaries, "tikv-server")
	if err != nil {
		return err
	}
	text, err := exec.Command(program, "--version").Output()
	if err != nil {
		return fmt.Errorf("%s --version: %w", program, err)
	}
	build, err := parseBuild(string(text))
	if err == nil {
		figures.Figures = append(figures.Figures, build)
	}
	return err
}

func parseBuild(version string) (report.Figure, error) {
	fields := map[string]string{}
	for line := range strings.Lines(version) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	release, profile := fields["Release Version"], fields["Profile"]
	if release == "" || profile == "" {
		return report.Figure{}, fmt.Errorf("tikv-server --version names no version and profile:\n%s", version)
	}
	build := report.Figure{Case: buildCase, Path: fmt.Sprintf("TiKV %s, profile %s", release, profile), Metric: "optimised"}
	if strings.Contains(profile, "release") {
		build.Value = 1
	}
	return build, nil
}

func describeBuild(build report.Figure) string {
	if build.Value == 0 {
		return build.Path + ". It is unoptimised, so its own cost hides much of the hop's."
	}
	return build.Path + "."
}
