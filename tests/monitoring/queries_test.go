package monitoring

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cdc"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
)

func TestQueriesOnARealPrometheus(t *testing.T) {
	t.Parallel()
	demo := startDemo(t)
	observer := startObserver(t)
	server := startPrometheus(t, demo, observer.AdminAddr)
	board := readDashboard(t)
	all := strings.NewReplacer("$job", job, "$instance", ".*", "$store", ".*", "$__rate_interval", "1m")

	t.Run("every query of the dashboard has data", func(t *testing.T) {
		server.waitForData(t, board.queries(all))
	})
	t.Run("every query of the dashboard heeds the chosen job and sidecar", func(t *testing.T) {
		for _, variable := range []string{"$job", "$instance"} {
			for _, query := range board.queries(strings.NewReplacer(variable, "none")) {
				assert.False(t, server.hasData(t, all.Replace(query)), query)
			}
		}
	})
	t.Run("the dashboard's variables have choices", func(t *testing.T) {
		choices := map[string][]string{}
		for _, variable := range board.Templating.List {
			if parts := labelValuesPattern.FindStringSubmatch(variable.Query); parts != nil {
				choices[variable.Name] = server.labelValues(t, all.Replace(parts[1]), parts[2])
			}
		}
		assert.Equal(t, []string{job}, choices["job"])
		assert.ElementsMatch(t, []string{demo, observer.AdminAddr}, choices["instance"])
		assert.Equal(t, []string{"1", "2", "3", "4", "5"}, choices["store"])
	})
	t.Run("every selector of the alerts matches, and every rule evaluates", func(t *testing.T) {
		var selectors, recorded []string
		for _, rule := range server.rules(t) {
			found := selectorPattern.FindAllStringSubmatch(rule.Query, -1)
			assert.NotEmpty(t, found, rule.Name)
			for _, selector := range found {
				// Most recorded series exist only during a fault.
				if name := selector[1]; strings.Contains(name, ":") {
					assert.Contains(t, recorded, name, "%s uses it before it is recorded", rule.Name)
				} else {
					selectors = append(selectors, selector[0])
				}
			}
			recorded = append(recorded, rule.Name)
		}
		server.waitForData(t, selectors)
		server.waitForData(t, []string{`ALERTS{alertname="TikvSidecarStoreHalfDead", store="1", address=~"127.0.0.1:.+"}`})
		eventually(t, func(t *assert.CollectT) {
			for _, rule := range server.rules(t) {
				assert.Equal(t, "ok", rule.Health, "%s: %s", rule.Name, rule.LastError)
			}
		})
	})
	t.Run("the metrics follow Prometheus's conventions", func(t *testing.T) {
		status, metrics, err := observer.Get("/metrics")
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status)
		promtool(t, metrics, "check", "metrics")
	})
}

var (
	labelValuesPattern = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	selectorPattern    = regexp.MustCompile(`\b([\w:]*tikv_sidecar_[\w:]+|process_\w+|up\b)(\{[^}]*\})?`)
)

func (p *monitor) waitForData(t *testing.T, queries []string) {
	require.NotEmpty(t, queries)
	answered := map[string]bool{}
	eventually(t, func(t *assert.CollectT) {
		for _, query := range queries {
			answered[query] = answered[query] || assert.True(t, p.hasData(t, query), "no data for %s", query)
		}
	})
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Query string }
	}
	Panels []panel
}

type panel struct {
	Targets []struct{ Expr string }
	Panels  []panel // Those of a collapsed row.
}

func readDashboard(t *testing.T) (board dashboard) {
	text, err := os.ReadFile("../../conf/dashboard.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &board))
	return board
}

func (d dashboard) queries(variables *strings.Replacer) (queries []string) {
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
		queries = append(queries, dashboard{Panels: panel.Panels}.queries(variables)...)
	}
	return queries
}

// startDemo runs "demo watch", and returns its sidecar's admin address.
func startDemo(t *testing.T) (adminAddr string) {
	binary := filepath.Join(t.TempDir(), "demo")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../cmd/demo").CombinedOutput()
	require.NoError(t, err, "%s", output)
	demo := start(t, exec.Command(binary, "watch"))
	pattern := regexp.MustCompile(`http://(\S+)/metrics`)
	require.Eventually(t, func() bool { return pattern.MatchString(demo.Output()) }, patience, pollInterval)
	return pattern.FindStringSubmatch(demo.Output())[1]
}

// startObserver runs a sidecar with what the demo's lacks: TLS, observe mode, a change feed and a pin.
func startObserver(t *testing.T) *harness.Sidecar {
	kit, err := certs.NewKit()
	require.NoError(t, err)
	t.Cleanup(func() { kit.Close() })
	// client-go has one TLS setting for the whole process, which the other tests share.
	c, sidecar := startSidecar(t, cluster.Config{TLS: kit.Authority},
		harness.Options{Mode: "observe", Args: append(kit.Sidecar.Flags(), "--insecure-plaintext-clients")})
	feed, err := cdc.Start(t.Context(), cdc.Current, []string{sidecar.Addr}, c.Now())
	require.NoError(t, err)
	t.Cleanup(feed.Close)
	keepReading(t, sidecar)
	c.Store(1).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	require.NoError(t, sidecar.PinStore(2, "avoided", time.Hour))
	return sidecar
}
