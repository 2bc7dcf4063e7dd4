package harness

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Sample is one line of /metrics.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// Metrics is one reading of /metrics.
type Metrics []Sample

var (
	samplePattern = regexp.MustCompile(`^([\w:]+)(?:\{(.*)\})? (\S+)(?: \d+)?$`)
	labelPattern  = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.)*)"`)
)

// Metrics reads /metrics.
func (s *Sidecar) Metrics() (Metrics, error) {
	body, err := s.getOK("/metrics")
	if err != nil {
		return nil, err
	}
	return parseMetrics(string(body))
}

func parseMetrics(text string) (Metrics, error) {
	var metrics Metrics
	for _, line := range strings.Split(text, "\n") {
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		parts := samplePattern.FindStringSubmatch(line)
		if parts == nil {
			return nil, fmt.Errorf("malformed metric line %q", line)
		}
		value, err := strconv.ParseFloat(parts[3], 64)
		if err != nil {
			return nil, fmt.Errorf("metric line %q: %w", line, err)
		}
		sample := Sample{Name: parts[1], Labels: map[string]string{}, Value: value}
		for _, label := range labelPattern.FindAllStringSubmatch(parts[2], -1) {
			sample.Labels[label[1]] = label[2]
		}
		metrics = append(metrics, sample)
	}
	return metrics, nil
}

// Sum adds up the samples of a metric that carry all the given labels, which are pairs of a name
// and a value: Sum("tikv_sidecar_interventions_total", "action", "hint").
func (m Metrics) Sum(name string, labels ...string) float64 {
	total := 0.0
	for _, sample := range m {
		if sample.Name == name && sample.has(labels) {
			total += sample.Value
		}
	}
	return total
}

func (s Sample) has(labels []string) bool {
	for i := 0; i < len(labels); i += 2 {
		if s.Labels[labels[i]] != labels[i+1] {
			return false
		}
	}
	return true
}
