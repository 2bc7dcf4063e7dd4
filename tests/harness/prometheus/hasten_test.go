package prometheus

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHastenChangesOnlyRangesAndWaits(t *testing.T) {
	require.Equal(t, "expr: rate(a[6000ms]) > 2\nfor: 180000ms\naction: --since 30m",
		Hasten("expr: rate(a[2m]) > 2\nfor: 1h\naction: --since 30m", 20))
}

func TestHastenLeavesNoDurationOfTheShippedRules(t *testing.T) {
	rules, err := os.ReadFile("../../../conf/alerts.yml")
	require.NoError(t, err)
	require.NotRegexp(t, `(\[|for: +|offset +|interval: +|:)\d+[smhdwy](\b|\d)`, Hasten(string(rules), 20))
}
