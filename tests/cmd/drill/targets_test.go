package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/report"
)

func TestTargetsAreJudgedOnTheSidecarsFigure(t *testing.T) {
	var figures report.Report
	figures.Add("case", directPath, "metric", 100)
	figures.Add("case", sidecarPath, "metric", 50)
	figures.Add("case", sidecarPath, "moved", 48)
	for target, want := range map[target]string{
		atMost("metric", 50):                                   "met",
		atMost("metric", 49):                                   "MISSED",
		atLeast("metric", 50):                                  "met",
		atLeast("metric", 51):                                  "MISSED",
		atMost("metric", 0.6).timesThatOf(directPath):          "met",
		atLeast("metric", 0.6).timesThatOf(directPath):         "MISSED",
		atMost("metric", 1).timesThatOf(killedPath):            "not measured",
		atMost("metric", 0.4).timesThatOf(directPath).plus(10): "met",
		atMost("metric", 0.4).timesThatOf(directPath).plus(9):  "MISSED",
		atMost("metric", 1).timesItsOwn("moved").plus(2):       "met",
		atMost("metric", 1).timesItsOwn("moved").plus(1):       "MISSED",
		atMost("metric", 1).timesItsOwn("other"):               "MISSED",
		atMost("other", 0):                                     "not measured",
	} {
		require.Equal(t, want, target.judge(&figures, "case"), "%v", target)
	}
}
