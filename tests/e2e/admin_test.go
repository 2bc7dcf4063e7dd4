package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"tikv-sidecar/tests/cluster"
)

func (e *env) adminPage(path string) []byte {
	_, body, err := e.sidecar.Get(path)
	e.NoError(err)
	return body
}

func (e *env) interventions() []map[string]any {
	var page struct{ Interventions []map[string]any }
	e.NoError(json.Unmarshal(e.adminPage("/v1/interventions"), &page))
	return page.Interventions
}

func (e *env) escapeHalfDeadStore() (key []byte) {
	client, keys := e.warmClient()
	e.cluster.Store(illStore).SetFaults(halfDead)
	e.cluster.Store(illStore).MoveLeaders()
	e.readBack(client, keys[0])
	return keys[0]
}

func TestAHintIsListedWithItsEvidence(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	region := e.cluster.RegionOf(e.escapeHalfDeadStore())

	interventions := e.interventions()
	e.NotEmpty(interventions)
	last := interventions[len(interventions)-1]
	e.Subset(last, map[string]any{
		"action": "hint", "command": "RawGet", "store": float64(illStore),
		"region": float64(region.Meta.Id), "to_store": float64(region.Leader.StoreId),
	})
	e.Contains(last["evidence"], "busy")
}

func TestTheManualNamesEveryRouteAndMetric(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, cluster.Config{}, "enforce")
	e.escapeHalfDeadStore()
	manual, err := os.ReadFile("../../docs/operators/admin.md")
	e.NoError(err)

	// An unknown path is answered with the list of routes.
	served := append(e.adminPage("/unknown"), e.adminPage("/metrics")...)
	names := regexp.MustCompile(`(?m)^(?:(/\S*)|# TYPE (\w+))`).FindAllSubmatch(served, -1)
	e.NotEmpty(names)
	for _, name := range names {
		e.Contains(string(manual), "`"+string(name[1])+string(name[2])+"`")
	}
}
