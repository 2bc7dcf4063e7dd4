package main

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cluster/console"
	"tikv-sidecar/tests/harness/prometheus"
	"tikv-sidecar/tests/workload"
)

func TestTheAlertsDrillHasEveryFaultOfTheSimulator(t *testing.T) {
	var help strings.Builder
	require.NoError(t, console.Console{Out: &help}.Run("help"))
	used := []string{"quit", "pd-heal"}
	// The console sets these.
	set := []string{"RaftStalled", "LogWriteTime", "ApplyHangs", "ThrottleWrites", "WritesHang", "Delay", "Silent", "LinkCut", "ReadsPerSecond"}
	fields := reflect.VisibleFields(reflect.TypeFor[cluster.Faults]())
	for _, fault := range alertFaults {
		for line := range strings.SplitSeq(fault.script, "; ") {
			used = append(used, strings.Fields(line)[0])
		}
		for _, field := range fields {
			if !reflect.ValueOf(fault.faults).FieldByIndex(field.Index).IsZero() {
				set = append(set, field.Name)
			}
		}
	}
	for line := range strings.Lines(help.String()) {
		assert.Contains(t, used, strings.Fields(line)[0])
	}
	for _, field := range fields {
		assert.Contains(t, set, field.Name)
	}
}

func TestHarmIsWhatTheClientFeltBetweenTheFaultAndTheEnd(t *testing.T) {
	strikeAt := time.Unix(1000, 0)
	harmWith := func(began, took time.Duration, err error) harm {
		operations := slices.Repeat([]workload.Operation{{Began: strikeAt.Add(faultLength - time.Second)}}, 100)
		operations = append(operations, workload.Operation{Began: strikeAt.Add(began), Took: took, Err: err})
		return harmOf(operations, strikeAt, strikeAt.Add(faultLength))
	}
	assert.False(t, harmWith(-3*time.Second, 2*time.Second, nil).hurt(), "before the fault")
	assert.False(t, harmWith(faultLength-time.Millisecond, time.Second, context.Canceled).hurt(), "cut short")
	assert.True(t, harmWith(0, 0, errors.New("failed")).hurt())
	assert.True(t, harmWith(0, 2*time.Second, nil).hurt())
	assert.False(t, harmWith(0, 2*time.Second, nil).lasting)
	assert.True(t, harmWith(0, faultLength, context.Canceled).lasting)
}

func TestAnAlertMustNameTheFaultsStoreInTime(t *testing.T) {
	alert := func(store, address, severity string, waits bool) firedAlert {
		return firedAlert{waits: waits, Alert: prometheus.Alert{
			Labels:      map[string]string{"alertname": "A", "store": store, "severity": severity},
			Annotations: map[string]string{"summary": address, "description": "The cause is down."},
		}}
	}
	right, info := alert("1", "tikv-1", "warning", true), alert("1", "tikv-1", "info", true)
	for name, c := range map[string]struct {
		alerts                []firedAlert
		benign, brief, missed bool
		falseAlarms           int
	}{
		"told":               {alerts: []firedAlert{right}},
		"silence":            {missed: true},
		"no address":         {alerts: []firedAlert{alert("1", "", "warning", true)}, missed: true},
		"another store too":  {alerts: []firedAlert{right, alert("2", "tikv-2", "warning", true)}, missed: true},
		"nobody paged":       {alerts: []firedAlert{info}, missed: true},
		"brief, with a wait": {alerts: []firedAlert{right}, brief: true, missed: true},
		"brief, at once":     {alerts: []firedAlert{alert("1", "tikv-1", "warning", false)}, brief: true},
		"throttled":          {alerts: []firedAlert{info}, benign: true},
		"throttled, paged":   {alerts: []firedAlert{right}, benign: true, falseAlarms: 1},
	} {
		outcome := alertOutcome{
			fault: alertFault{blames: blamesStore, benign: c.benign}, harm: harm{suffered: 1, lasting: !c.brief},
			addresses: []string{"tikv-1"}, fired: map[string]firedAlert{},
		}
		for _, fired := range c.alerts {
			outcome.note(fired)
		}
		assert.Equal(t, c.missed, outcome.missed(), name)
		assert.Equal(t, c.falseAlarms, outcome.falseAlarms(), name)
	}
}
