package main

import (
	"fmt"
	"strings"

	"tikv-sidecar/tests/harness"
)

// interventions gives the wording for each action in tikv_sidecar_interventions_total.
var interventions = []struct{ action, wording string }{
	{"hold", "held"},
	{"hint", "sent to the new leader"},
	{"follower_read", "read from a follower"},
	{"hedge", "answered first by another replica"},
	{"detour", "sent through a neighbour"},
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
