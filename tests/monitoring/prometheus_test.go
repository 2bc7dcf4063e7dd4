package monitoring

import (
	"fmt"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness/prometheus"
)

const (
	alertsFile = "../../conf/alerts.yml"
	job        = "tikv-sidecar"
)

// monitor is a real Prometheus that scrapes sidecars and evaluates the alert rules.
type monitor struct {
	*prometheus.Server
	started time.Time
}

func startPrometheus(t *testing.T, targets ...string) *monitor {
	program(t, "prometheus")
	rules, err := os.ReadFile(alertsFile)
	require.NoError(t, err)
	server, err := prometheus.Start(string(rules), map[string][]string{job: targets})
	require.NoError(t, err)
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			t.Logf("the output of Prometheus:\n%s", server.Log())
		}
	})
	return &monitor{server, time.Now()}
}

func (p *monitor) get(t assert.TestingT, path string, query url.Values, data any) {
	assert.NoError(t, p.Get(path, query, data))
}

// hasData reports whether a graph of the query since the server's start would show a point.
func (p *monitor) hasData(t assert.TestingT, query string) bool {
	var data struct{ Result []struct{ Values [][2]any } }
	p.get(t, "query_range", url.Values{
		"query": {query}, "step": {"1"}, "start": {fmt.Sprint(p.started.Unix())}, "end": {fmt.Sprint(time.Now().Unix())},
	}, &data)
	for _, series := range data.Result {
		for _, point := range series.Values {
			if point[1] != "NaN" {
				return true
			}
		}
	}
	return false
}

func (p *monitor) labelValues(t assert.TestingT, selector, label string) (values []string) {
	p.get(t, "label/"+label+"/values", url.Values{"match[]": {selector}}, &values)
	return values
}

func (p *monitor) rules(t assert.TestingT) []prometheus.Rule {
	rules, err := p.Rules()
	assert.NoError(t, err)
	return rules
}
