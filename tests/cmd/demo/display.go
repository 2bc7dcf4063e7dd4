package main

import (
	"fmt"
	"strings"
	"time"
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
