// Package prometheus runs a real Prometheus that scrapes sidecars and evaluates alert rules.
package prometheus

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/ports"
)

const patience = 30 * time.Second

// The transport is our own so that no proxy from the environment is used.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{}}

// Server is a running Prometheus, which scrapes and evaluates every second.
type Server struct {
	dir     string
	ports   *ports.Block
	process *child.Process
}

// Start runs the prometheus on PATH with the text of a rule file and each job's targets. It does
// not wait for it.
func Start(rules string, jobs map[string][]string) (_ *Server, err error) {
	s := &Server{}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.ports, err = ports.Reserve(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "prometheus-"); err != nil {
		return nil, err
	}
	config := "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [rules.yml]\nscrape_configs:\n"
	for job, targets := range jobs {
		config += fmt.Sprintf("  - {job_name: %q, static_configs: [{targets: [%s]}]}\n", job, strings.Join(targets, ", "))
	}
	for name, text := range map[string]string{"prometheus.yml": config, "rules.yml": rules} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	command := exec.Command("prometheus", "--config.file", filepath.Join(s.dir, "prometheus.yml"),
		"--storage.tsdb.path", filepath.Join(s.dir, "data"), "--web.listen-address", s.ports.Addr(0))
	if s.process, err = child.Start(command); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the server and removes its data.
func (s *Server) Close() {
	if s.process != nil {
		s.process.Kill()
	}
	if s.ports != nil {
		s.ports.Release()
	}
	os.RemoveAll(s.dir)
}

// Log returns all that the server has written.
func (s *Server) Log() string { return s.process.Output() }

// Get decodes the data of an answer from a path below /api/v1/.
func (s *Server) Get(path string, query url.Values, data any) error {
	response, err := client.Get("http://" + s.ports.Addr(0) + "/api/v1/" + path + "?" + query.Encode())
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		return fmt.Errorf("%s %v: %w", path, query, cmp.Or(err, errors.New(answer.Error)))
	}
	return nil
}

// CountSeries returns how many series a query has now.
func (s *Server) CountSeries(query string) (int, error) {
	var data struct{ Result []struct{} }
	err := s.Get("query", url.Values{"query": {query}}, &data)
	return len(data.Result), err
}

// Alert is one that is "pending" or "firing".
type Alert struct {
	State               string
	Labels, Annotations map[string]string
}

// Rule is an alerting or a recording rule. Its Health is "ok" once it has been evaluated.
type Rule struct {
	Name, Query, Health, LastError string
	Duration                       float64 // Its "for", in seconds.
	Alerts                         []Alert
}

// Rules returns those of every group.
func (s *Server) Rules() (rules []Rule, err error) {
	var data struct{ Groups []struct{ Rules []Rule } }
	err = s.Get("rules", nil, &data)
	for _, group := range data.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules, err
}
