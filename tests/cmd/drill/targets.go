package main

import (
	"fmt"
	"slices"
	"strconv"

	"tikv-sidecar/tests/report"
)

const (
	targetMet        = "met"
	targetMissed     = "MISSED"
	targetUnmeasured = "not measured"
)

// target is a limit for one of the sidecar's figures.
type target struct {
	metric  string
	isFloor bool
	limit   float64
	// If these are set, the limit is a multiple of that figure.
	peer, peerMetric string
	slack            float64 // It is added to the limit.
}

func atMost(metric string, limit float64) target { return target{metric: metric, limit: limit} }

func atLeast(metric string, limit float64) target {
	return target{metric: metric, isFloor: true, limit: limit}
}

func (t target) timesThatOf(path string) target {
	t.peer, t.peerMetric = path, t.metric
	return t
}

func (t target) timesItsOwn(metric string) target {
	t.peer, t.peerMetric = sidecarPath, metric
	return t
}

func (t target) plus(slack float64) target {
	t.slack = slack
	return t
}

func (t target) String() string {
	bound := "at most"
	if t.isFloor {
		bound = "at least"
	}
	limit := strconv.FormatFloat(t.limit, 'f', -1, 64)
	if t.peer == sidecarPath {
		limit = fmt.Sprintf("%.3g times %s", t.limit, t.peerMetric)
	} else if t.peer != "" {
		limit = fmt.Sprintf("%.3g times that of %s", t.limit, t.peer)
	}
	if t.slack != 0 {
		limit += fmt.Sprint(" plus ", t.slack)
	}
	return fmt.Sprintf("%s %s %s", t.metric, bound, limit)
}

func (t target) judge(figures *report.Report, caseName string) string {
	value, measured := figures.Value(caseName, sidecarPath, t.metric)
	limit := t.limit
	if t.peer != "" {
		peerValue, peerMeasured := figures.Value(caseName, t.peer, t.peerMetric)
		if measured && !peerMeasured && t.peer == sidecarPath {
			return targetMissed // What it was to follow never happened.
		}
		limit, measured = limit*peerValue+t.slack, measured && peerMeasured
	}
	switch {
	case !measured:
		return targetUnmeasured
	case value == limit || (value > limit) == t.isFloor:
		return targetMet
	}
	return targetMissed
}

func (c drillCase) misses(figures *report.Report) bool {
	return slices.ContainsFunc(c.targets, func(t target) bool { return t.judge(figures, c.name) == targetMissed })
}
