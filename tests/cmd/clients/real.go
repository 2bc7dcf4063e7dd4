package main

import (
	"context"
	"fmt"
	"slices"

	"tikv-sidecar/tests/clients"
	"tikv-sidecar/tests/report"
)

func (d *drill) runReal(ctx context.Context) {
	for _, c := range clients.RealCases {
		if !slices.Contains(d.cases, c.Name) {
			continue
		}
		var figures report.Report
		skipped, err := c.Measure(ctx, clients.RealRun{
			Binaries: d.binaries, Drivers: d.drivers, Clients: d.clients, Paths: d.paths, Figures: &figures,
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			d.failures = append(d.failures, fmt.Errorf("%s: %w", c.Name, err))
		}
		d.show(c.Name, c.Summary, figures)
		for _, reason := range skipped {
			fmt.Println("skipped:", reason)
		}
	}
	fmt.Println(`The servers are real. ">" marks what had not ended when the run did.`)
}
