package main

import (
	"fmt"
	"strconv"

	"tikv-sidecar/tests/report"
)

// target is a limit for one of the sidecar's figures.
type target struct {
	metric  string
	isFloor bool
	limit   float64
	peer    string // If set, the limit is a multiple of this path's figure.
}

func atMost(metric string, limit float64) target { return target{metric: metric, limit: limit} }

func atLeast(metric string, limit float64) target {
	return target{metric: metric, isFloor: true, limit: limit}
}

func (t target) timesThatOf(path string) target {
	t.peer = path
	return t
}

func (t target) String() string {
	bound := "at most"
	if t.isFloor {
		bound = "at least"
	}
	if t.peer == "" {
		return fmt.Sprintf("%s %s %s", t.metric, bound, strconv.FormatFloat(t.limit, 'f', -1, 64))
	}
	return fmt.Sprintf("%s %s %.3g times that of %s", t.metric, bound, t.limit, t.peer)
}

func (t target) judge(figures *report.Report, caseName string) string {
	value, measured := figures.Value(caseName, sidecarPath, t.metric)
	limit := t.limit
	if t.peer != "" {
		peerValue, peerMeasured := figures.Value(caseName, t.peer, t.metric)
		limit, measured = limit*peerValue, measured && peerMeasured
	}
	switch {
	case !measured:
		return "not measured"
	case value == limit || (value > limit) == t.isFloor:
		return "met"
	}
	return "MISSED"
}
