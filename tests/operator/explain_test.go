package operator

import (
	"fmt"
	"slices"
	"testing"

	"tikv-sidecar/tests/harness/wire"
)

func lastOf(decisions []decision, count int) []decision {
	return decisions[max(0, len(decisions)-count):]
}

func TestExplainWithNothingToExplain(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.JSONEq(`{"interventions": []}`, e.succeeded(e.ask("explain", "--json")))
	e.Regexp(`(?i)\bno\b`, e.succeeded(e.ask("explain")))
}

func TestExplainListsDecisionsWithTheirEvidence(t *testing.T) {
	t.Parallel()
	config := smallCluster
	config.Stores, config.Regions = 5, 75
	e := newEnv(t).withCluster(config).withSidecar()
	const otherIllStore = 4 // No region has lost its quorum with it.
	keys := map[uint64][][]byte{illStore: e.evictHalfDead(illStore), otherIllStore: e.evictHalfDead(otherIllStore)}
	for store, keys := range keys {
		e.readUntilState(store, keys[0], "half-dead")
		for _, key := range keys {
			e.eventually("the read is hinted", func() bool {
				return e.send(wire.RawGet(e.cluster.RequestContext(key, store), key)).GetNotLeader() != nil
			})
		}
	}
	// The journal now stands still, since no request is open.
	e.eventually("every hint is journalled", func() bool {
		hints := slices.DeleteFunc(e.decisions(), func(d decision) bool { return d.Action != "hint" })
		return len(hints) == e.metric("interventions_total", "action", "hint") && len(hints) >= 2*len(keys[illStore])
	})
	all := e.decisions()
	region := e.cluster.RegionOf(keys[illStore][3])
	regionID := fmt.Sprint(region.Meta.Id)
	ofStore := slices.DeleteFunc(slices.Clone(all), func(d decision) bool { return d.Store != illStore })
	ofRegion := slices.DeleteFunc(slices.Clone(all), func(d decision) bool { return d.Region != region.Meta.Id })

	hint := ofRegion[len(ofRegion)-1]
	e.Equal(decision{
		Store: illStore, Region: region.Meta.Id, Command: "RawGet", Action: "hint", ToStore: region.Leader.StoreId,
		State: "half-dead", Enforced: true, ReasonCode: "leader_moved", Reason: hint.Reason, Evidence: hint.Evidence,
	}, hint)
	e.Contains(hint.Evidence, "busy")
	text := e.succeeded(e.ask("explain", "--region", regionID))
	for _, part := range []string{regionID, "half-dead", hint.Reason, hint.Evidence} {
		e.Contains(text, part)
	}

	for name, query := range map[string]struct {
		flags []string
		want  []decision
	}{
		"the latest twenty":      {nil, lastOf(all, 20)},
		"a limit":                {[]string{"--limit", "3"}, lastOf(all, 3)},
		"a limit past the end":   {[]string{"--limit", "4000"}, all},
		"a store":                {[]string{"--store", "1", "--limit", "4000"}, ofStore},
		"a store, then a limit":  {[]string{"--store", "1", "--limit", "2"}, lastOf(ofStore, 2)},
		"a region":               {[]string{"--region", regionID}, ofRegion},
		"a region at its store":  {[]string{"--region", regionID, "--store", "1"}, ofRegion},
		"a region at another":    {[]string{"--region", regionID, "--store", "4"}, []decision{}},
		"a store with no record": {[]string{"--store", "999"}, []decision{}},
	} {
		e.step(name, func(e *env) {
			command := append([]string{"explain"}, query.flags...)
			e.Equal(query.want, askJSON[journal](e, command...).Interventions)
			e.Len(linesMatching(e.succeeded(e.ask(command...)), "RawGet"), len(query.want))
		})
	}
}
