package monitoring

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The promtool test of a fleet, whose series are too many to write out.
const fleetTest = `
rule_files: [%q]
tests:
  - interval: 1m
    input_series:
%s
    promql_expr_test:
      - expr: count by (alertname, store, address) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="TikvSidecarRequestsFailing", store="1", address="tikv-1:20160"}', value: 1}]
      - expr: job:tikv_sidecar_symptom:hosts / on (job, store) job:tikv_sidecar_witnesses
        eval_time: 5m
        exp_samples: [{labels: '{job="tikv-sidecar", store="1"}', value: %v}]
`

func TestHostsThatFailAThirdOfTheirRequestsRaiseOneAlert(t *testing.T) {
	t.Parallel()
	rules, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	for _, fleet := range []struct{ failing, hosts int }{{1, 40}, {1000, 1000}} {
		var input strings.Builder
		for host := range fleet.hosts {
			add := func(name, labels, values string) {
				fmt.Fprintf(&input, "      - {series: 'tikv_sidecar_%s{job=%q, instance=\"h%d\", store=\"1\", %s}', values: %s}\n",
					name, job, host, labels, values)
			}
			failures := "0x5"
			if host < fleet.failing {
				failures = "0+2100x5"
			}
			add("store_info", `address="tikv-1:20160"`, "1x5")
			add("store_state", `state="healthy"`, "1x5")
			add("requests_total", `kind="read"`, "0+6000x5")
			add("affected_requests_total", `kind="read", outcome="failed"`, failures)
		}
		path := filepath.Join(t.TempDir(), "fleet_test.yml")
		share := float64(fleet.failing) / float64(fleet.hosts)
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, fleetTest, rules, &input, share), 0o600))
		promtool(t, nil, "test", "rules", path)
	}
}

// Store 1 is ill for all that judge it, 2 for host b, 3 for two hosts, and 4 only throttles. None has judged 5.
func TestTheDashboardSaysWhoSeesAStoreAsIll(t *testing.T) {
	t.Parallel()
	var input strings.Builder
	for store, causes := range [][]string{
		{"down", "down", "not-judged"}, {"", "cut_link", ""}, {"failing", "", "half_dead"}, {"throttled", "", ""},
		{"not-judged", "not-judged", "not-judged"},
	} {
		for host, cause := range causes {
			add := func(name, label, value string, holds bool) {
				fmt.Fprintf(&input, "      - {series: 'tikv_sidecar_store_%s{job=%q, instance=\"%c\", store=\"%d\", %s=%q}', values: '%d'}\n",
					name, job, 'a'+host, store+1, label, value, map[bool]int{true: 1}[holds])
			}
			add("info", "address", "tikv", true)
			add("state", "state", "healthy", cause != "not-judged")
			for _, each := range []string{"down", "cut_link", "failing", "half_dead", "throttled"} {
				add("trouble", "cause", each, each == cause)
			}
		}
	}
	tables := dashboard{Panels: readDashboard(t).Panels[:2]}.queries(strings.NewReplacer("$job", job, "$instance", ".*", "$store", ".*"))
	path := filepath.Join(t.TempDir(), "dashboard_test.yml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, whoSeesTest, &input, tables[0], tables[len(tables)-1]), 0o600))
	promtool(t, nil, "test", "rules", path)
}

const whoSeesTest = `
tests:
  - interval: 1m
    input_series:
%s
    promql_expr_test:
      - expr: %q
        exp_samples:
          - {labels: '{store="1", address="tikv"}', value: 4} # all hosts
          - {labels: '{store="2", address="tikv"}', value: 2} # only one host
          - {labels: '{store="3", address="tikv"}', value: 3} # some hosts
          - {labels: '{store="4", address="tikv"}', value: 1} # no host
          - {labels: '{store="5", address="tikv"}', value: 0} # not judged
      - expr: %q
        exp_samples:
          - {labels: '{store="2", address="tikv", instance="b", cause="cut_link"}', value: 1}
          - {labels: '{store="3", address="tikv", instance="a", cause="failing"}', value: 1}
          - {labels: '{store="3", address="tikv", instance="c", cause="half_dead"}', value: 1}
`
