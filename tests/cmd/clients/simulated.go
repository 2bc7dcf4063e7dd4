package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tikv-sidecar/tests/clients"
	"tikv-sidecar/tests/report"
)

func (d *drill) runSimulated(ctx context.Context) {
	installed, missing := findDrivers(d.drivers, d.clients)
	for _, c := range clients.Cases {
		if !slices.Contains(d.cases, c.Name) {
			continue
		}
		var figures report.Report
		for _, client := range installed {
			for _, path := range d.paths {
				run := clients.Run{Client: client, Program: filepath.Join(d.drivers, client), Path: path, Figures: &figures}
				d.failures = append(d.failures, measure(ctx, c, run))
				if ctx.Err() != nil {
					return
				}
			}
		}
		d.show(c.Name, c.Summary, figures)
	}
	fmt.Println(`The clients are real and the cluster is simulated. ">" marks a run that was given up.`)
	for _, client := range missing {
		fmt.Printf("%s: skipped, because it could not be installed\n", client)
	}
}

func findDrivers(directory string, names []string) (installed, missing []string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(directory, name)); err == nil {
			installed = append(installed, name)
		} else {
			missing = append(missing, name)
		}
	}
	return installed, missing
}

func measure(ctx context.Context, c clients.Case, run clients.Run) error {
	fmt.Fprintf(os.Stderr, "%s/%s: measuring the path %s\n", run.Client, c.Name, run.Path)
	if err := c.Measure(ctx, run); err != nil {
		return fmt.Errorf("%s/%s on the path %s: %w", run.Client, c.Name, run.Path, err)
	}
	return nil
}
