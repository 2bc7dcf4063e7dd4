package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness/ports"
)

const (
	alertsFile = "../../conf/alerts.yml"
	job        = "tikv-sidecar"
)

const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: %s
    static_configs:
      - targets: [%s]
`

// prometheus is a real server that scrapes sidecars and evaluates the alert rules.
type prometheus struct {
	addr    string
	started time.Time
}

// The transport is our own so that no proxy from the environment is used.
var prometheusClient = &http.Client{Timeout: patience, Transport: &http.Transport{}}

func startPrometheus(t *testing.T, targets ...string) *prometheus {
	block, err := ports.Reserve()
	require.NoError(t, err)
	t.Cleanup(block.Release)
	rules, err := filepath.Abs(alertsFile)
	require.NoError(t, err)
	dir := t.TempDir()
	config := filepath.Join(dir, "prometheus.yml")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, rules, job, strings.Join(targets, ", ")), 0o600))
	p := &prometheus{addr: block.Addr(0), started: time.Now()}
	start(t, exec.Command(program(t, "prometheus"),
		"--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", p.addr))
	return p
}

func (p *prometheus) get(t assert.TestingT, path string, query url.Values, data any) {
	response, err := prometheusClient.Get("http://" + p.addr + "/api/v1/" + path + "?" + query.Encode())
	if !assert.NoError(t, err) {
		return
	}
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	assert.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	assert.Empty(t, answer.Error, query)
}

// hasData reports whether a graph of the query since the server's start would show a point.
func (p *prometheus) hasData(t assert.TestingT, query string) bool {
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

func (p *prometheus) labelValues(t assert.TestingT, selector, label string) (values []string) {
	p.get(t, "label/"+label+"/values", url.Values{"match[]": {selector}}, &values)
	return values
}

type rule struct{ Name, Query, Health, LastError string }

func (p *prometheus) rules(t assert.TestingT) (rules []rule) {
	var data struct{ Groups []struct{ Rules []rule } }
	p.get(t, "rules", nil, &data)
	for _, group := range data.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}
