package main

import (
	"fmt"
	"strings"
	"time"

	"tikv-sidecar/tests/harness"
)

const rowFormat = "%4v  %7v %9v  %7v %9v  %s"

func printRow(cells ...any) { fmt.Println(strings.TrimRight(fmt.Sprintf(rowFormat, cells...), " ")) }

func printHeading() {
	fmt.Printf("%4s  %17s  %17s\n", "", "direct", "through sidecar")
	printRow("s", "ops/s", "worst", "ops/s", "worst", "the sidecar's decisions")
}

func printSecond(second int, direct, proxied tally, decisions []string) {
	if len(decisions) == 0 {
		decisions = []string{""}
	}
	printRow(second, direct.done, latency(direct.worst), proxied.done, latency(proxied.worst), decisions[0])
	for _, decision := range decisions[1:] {
		printRow("", "", "", "", "", decision)
	}
}

func printTotals(direct, proxied tally) {
	fmt.Println()
	printTotal := func(name string, total tally) {
		fmt.Printf("%-16s %6d operations done, %d failed, worst latency %s\n", name, total.done, total.failed, latency(total.worst))
	}
	printTotal("direct:", direct)
	printTotal("through sidecar:", proxied)
}

func latency(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// interventions gives the wording for each action in tikv_sidecar_interventions_total.
var interventions = []struct{ action, wording string }{
	{"hold", "held"},
	{"hint", "sent to the new leader"},
	{"follower_read", "read from a follower"},
	{"region_not_found", "sent back to PD"},
	{"fail", "failed for the client to retry"},
}

// narrator tells what the sidecar has decided, from its log and its metrics.
type narrator struct {
	sidecar     *harness.Sidecar
	toldChanges int
	lastMetrics harness.Metrics
}

func (n *narrator) newDecisions() (decisions []string, err error) {
	metrics, err := n.sidecar.Metrics()
	if err != nil {
		return nil, err
	}
	for _, change := range n.sidecar.StateChanges()[n.toldChanges:] {
		decisions = append(decisions, fmt.Sprintf("store %d is %s: %s", change.StoreID, change.To, change.Reason))
		n.toldChanges++
	}
	var counts []string
	for _, kind := range interventions {
		const name = "tikv_sidecar_interventions_total"
		if count := metrics.Sum(name, "action", kind.action) - n.lastMetrics.Sum(name, "action", kind.action); count > 0 {
			counts = append(counts, fmt.Sprintf("%.0f %s", count, kind.wording))
		}
	}
	n.lastMetrics = metrics
	if len(counts) > 0 {
		decisions = append(decisions, "requests: "+strings.Join(counts, ", "))
	}
	return decisions, nil
}
