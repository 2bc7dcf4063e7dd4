package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tikv-sidecar/tests/harness/prometheus"
	"tikv-sidecar/tests/workload"
)

// A healthy operation takes a few milliseconds.
const (
	sluggishTime  = 100 * time.Millisecond
	sluggishShare = 0.05
)

// Harm lasts if it is still felt so near the end.
const lastStretch = 10 * time.Second

// harm is what the client felt from a fault on.
type harm struct {
	operations, suffered int
	sluggish             float64 // The share over sluggishTime, of the kind that has most.
	worst                time.Duration
	lasting              bool
}

func (h harm) hurt() bool { return h.suffered > 0 || h.sluggish > sluggishShare }

func harmOf(operations []workload.Operation, strikeAt, endAt time.Time) (h harm) {
	h = harmBetween(operations, strikeAt, endAt)
	h.lasting = harmBetween(operations, endAt.Add(-lastStretch), endAt).hurt()
	return h
}

func harmBetween(operations []workload.Operation, from, endAt time.Time) (h harm) {
	all, sluggish := map[workload.Kind]float64{}, map[workload.Kind]float64{}
	for _, op := range operations {
		ended := op.Began.Add(op.Took)
		if ended.Before(from) {
			continue
		}
		if !ended.Before(endAt) { // The drill cut it short.
			op.Took, op.Err = endAt.Sub(op.Began), nil
		}
		h.operations++
		h.worst = max(h.worst, op.Took)
		all[op.Kind]++
		if op.Suffered() {
			h.suffered++
		}
		if op.Took > sluggishTime {
			sluggish[op.Kind]++
		}
	}
	for kind, count := range sluggish {
		h.sluggish = max(h.sluggish, count/all[kind])
	}
	return h
}

// firedAlert is an alert as it first fired.
type firedAlert struct {
	prometheus.Alert
	early bool // Before the fault.
	waits bool // Its rule has a "for".
}

func (a firedAlert) pages() bool { return a.Labels["severity"] != "info" }

// blames returns whom the summary names, if anybody.
func (a firedAlert) blames() string {
	if store := a.Labels["store"]; store != "" {
		return "store " + store
	}
	if strings.Contains(a.Annotations["summary"], "PD") {
		return blamesPD
	}
	return ""
}

// alertOutcome is what came of one fault.
type alertOutcome struct {
	fault     alertFault
	harm      harm
	addresses []string // Those that store 1 has had.
	fired     map[string]firedAlert
	log       string // The sidecar's, and its counts of what went wrong.
}

func (o *alertOutcome) note(alert firedAlert) {
	name := strings.TrimPrefix(alert.Labels["alertname"], "TikvSidecar")
	if blamed := alert.blames(); blamed != "" && blamed != o.fault.blames {
		name += "(" + blamed + ")"
	}
	if _, known := o.fired[name]; !known {
		o.fired[name] = alert
	}
}

// tells reports whether the alert would send an operator to the fault.
func (o *alertOutcome) tells(alert firedAlert) bool {
	hasAddress := func(address string) bool { return strings.Contains(alert.Annotations["summary"], address) }
	// An election outlasts a wait only because the rules are hastened and the cluster is not.
	inTime := o.harm.lasting || !alert.waits || o.fault.benign
	return inTime && !alert.early && alert.blames() == o.fault.blames && (alert.pages() || o.fault.benign) &&
		(o.fault.blames == blamesPD || slices.ContainsFunc(o.addresses, hasAddress)) &&
		strings.Contains(alert.Annotations["description"], "The cause is")
}

func (o *alertOutcome) missed() bool {
	if o.fault.blames == "" {
		return false
	}
	told := false
	for _, alert := range o.fired {
		if blamed := alert.blames(); blamed != "" && blamed != o.fault.blames {
			return true
		}
		told = told || o.tells(alert)
	}
	return o.harm.hurt() && !told
}

func (o *alertOutcome) falseAlarms() (count int) {
	for _, alert := range o.fired {
		if alert.pages() && (o.fault.benign || alert.early) {
			count++
		}
	}
	return count
}

const outcomeHeader = "fault\thurt\tfailed or over 1 s\tover 100 ms\tworst\tverdict\talerts"

func (o *alertOutcome) row() string {
	hurt, verdict := "no", "ok"
	if o.harm.hurt() {
		hurt = map[bool]string{false: "briefly", true: "to the end"}[o.harm.lasting]
	}
	if o.missed() {
		verdict = "MISSED"
	} else if o.falseAlarms() > 0 {
		verdict = "FALSE ALARM"
	}
	return fmt.Sprintf("%v\t%s\t%d of %d\t%.0f%%\t%.1f s\t%s\t%s", o.fault, hurt, o.harm.suffered, o.harm.operations,
		100*o.harm.sluggish, o.harm.worst.Seconds(), verdict, cmp.Or(strings.Join(slices.Sorted(maps.Keys(o.fired)), " "), "-"))
}
