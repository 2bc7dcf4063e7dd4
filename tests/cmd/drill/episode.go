package main

import (
	"fmt"
	"io"
	"slices"

	"tikv-sidecar/tests/report"
	"tikv-sidecar/tests/workload"
)

// neverWorseThanDirect is the targets of every scenario.
func neverWorseThanDirect(endsByMove bool) []target {
	targets := []target{atMost("wrong", 0)}
	for _, kind := range workload.Kinds {
		targets = append(targets,
			atMost(metricOf(kind, "failed"), 1).timesThatOf(directPath),
			atMost(metricOf(kind, "over_1s"), 1.1).timesThatOf(directPath).plus(5),
			atMost(metricOf(kind, "clear_s"), 1).timesThatOf(directPath).plus(1))
		if endsByMove && kind != workload.Write {
			targets = append(targets, atMost(metricOf(kind, "clear_s"), 1).timesItsOwn("moved_s").plus(1))
		}
	}
	return targets
}

// forEachKind gives each kind's figure a target.
func forEachKind(figure string, kinds []workload.Kind, limit func(metric string) target) (targets []target) {
	for _, kind := range kinds {
		targets = append(targets, limit(metricOf(kind, figure)))
	}
	return targets
}

func metricOf(kind workload.Kind, figure string) string { return string(kind) + "_" + figure }

// countRequests adds what each path has sent to the stores so far, or takes it away.
func (e *episode) countRequests(clients []*workload.Client, sign float64) error {
	metrics, err := e.sidecar.Metrics()
	for _, client := range clients {
		sent := float64(client.Attempts())
		if client.Name == sidecarPath { // Some of its client's go no further, and it has its own.
			sent = metrics.Sum("tikv_sidecar_replies_total") + metrics.Sum("tikv_sidecar_probes_total") +
				metrics.Sum("tikv_sidecar_leader_lookups_total", "source", "replica") + metrics.Sum("tikv_sidecar_apply_check_calls_total") +
				metrics.Sum("tikv_sidecar_follower_reads_total") + metrics.Sum("tikv_sidecar_link_pings_total") +
				// What is passed on reaches two stores.
				metrics.Sum("tikv_sidecar_link_pings_total", "way", "detour") + metrics.Sum("tikv_sidecar_interventions_total", "action", "detour")
			e.stateChanges += sign * metrics.Sum("tikv_sidecar_store_state_changes_total")
		}
		e.storeRequests[client.Name] += sign * sent
	}
	return err
}

func (e *episode) record(name string, clients []*workload.Client, all *report.Report) {
	for _, client := range clients {
		figures := recorder{all, name, client.Name}
		for _, kind := range workload.Kinds {
			felt := workload.Summarise(e.operations, client.Name, kind, e.faultAt)
			figures.add(metricOf(kind, "failed"), float64(felt.Failed))
			figures.add(metricOf(kind, "over_1s"), float64(felt.Suffered))
			figures.add(metricOf(kind, "p99_ms"), milliseconds(felt.P99))
			figures.add(metricOf(kind, "settled_p99_ms"), milliseconds(felt.SettledP99))
			figures.add(metricOf(kind, "worst_ms"), milliseconds(felt.Worst))
			figures.add(metricOf(kind, "clear_s"), felt.ClearAfter.Seconds())
		}
		wrong := slices.DeleteFunc(slices.Clone(e.operations), func(op workload.Operation) bool {
			return op.Client != client.Name || !op.Wrong
		})
		figures.add("wrong", float64(len(wrong)))
		figures.add("store_requests", e.storeRequests[client.Name])
		if client.Name == sidecarPath {
			figures.add("state_changes", e.stateChanges)
		}
		if !e.movedAt.IsZero() {
			figures.add("moved_s", e.movedAt.Sub(e.faultAt).Seconds())
		}
	}
}

// explain prints what it takes to find the cause of a miss.
func (e *episode) explain(out io.Writer) {
	const stamp = "15:04:05.000"
	fmt.Fprintf(out, "fault at %s, healed at %s\n%s", e.faultAt.UTC().Format(stamp), e.healedAt.UTC().Format(stamp), e.sidecar.Log())
	metrics, _ := e.sidecar.Metrics() // They were just read, for the requests.
	for _, sample := range metrics {
		if (sample.Name == "tikv_sidecar_interventions_total" || sample.Name == "tikv_sidecar_follower_reads_total") && sample.Value > 0 {
			fmt.Fprintln(out, sample.Labels, sample.Value)
		}
	}
	slices.SortStableFunc(e.operations, func(a, b workload.Operation) int { return a.Began.Compare(b.Began) })
	for _, op := range e.operations {
		if op.Suffered() || op.Wrong {
			fmt.Fprintf(out, "%-7s %-8s region %2d began %6.2f ended %6.2f wrong %t error %v\n", op.Client, op.Kind, op.Region,
				op.Began.Sub(e.faultAt).Seconds(), op.Began.Add(op.Took).Sub(e.faultAt).Seconds(), op.Wrong, op.Err)
		}
	}
}
