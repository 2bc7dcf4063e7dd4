package cdc

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/stretchr/testify/require"
	"github.com/tikv/client-go/v2/tikv"
)

// The other tests rely on these checks being able to fail.
func TestTheChecksCatchAWrongFeed(t *testing.T) {
	row := func(kind cdcpb.Event_LogType, startTS, commitTS uint64) *cdcpb.Event_Row {
		return &cdcpb.Event_Row{Type: kind, Key: key, StartTs: startTS, CommitTs: commitTS}
	}
	type rows = []*cdcpb.Event_Row
	prewrite, commit := row(cdcpb.Event_PREWRITE, 20, 0), row(cdcpb.Event_COMMIT, 20, 21)
	for want, play := range map[string]func(*subscription){
		"without its prewrite": func(s *subscription) { s.onRows(rows{commit}) },
		"twice":                func(s *subscription) { s.onRows(rows{prewrite, commit, prewrite, commit}) },
		"initialized twice":    func(s *subscription) { s.onRows(rows{row(cdcpb.Event_INITIALIZED, 0, 0)}) },
		"out of order": func(s *subscription) {
			s.onRows(rows{prewrite, commit, row(cdcpb.Event_PREWRITE, 10, 0), row(cdcpb.Event_COMMIT, 10, 11)})
		},
		"after resolving 21": func(s *subscription) { s.onResolved(21); s.onRows(rows{prewrite, commit}) },
		"resolved 5 after 6": func(s *subscription) { s.onResolved(6); s.onResolved(5) },
	} {
		route := &tikv.RPCContext{Meta: &metapb.Region{}}
		s := &subscription{attempt: attempt{&span{}, route}, ledger: &ledger{}, initialized: true}
		play(s)
		require.Len(t, s.ledger.Violations(), 1, want)
		require.Contains(t, s.ledger.Violations()[0], want)
	}
}

func TestAnAuditCountsLostAndInventedChanges(t *testing.T) {
	var l ledger
	l.record(Change{"a", "right", 1}, &subscription{})
	l.record(Change{"b", "wrong", 2}, &subscription{})
	audit := l.audit([]Change{{"a", "right", 1}, {"b", "right", 2}, {"c", "right", 3}})
	require.Equal(t, Audit{Committed: 3, Lost: 2, Violations: []string{"got 1 changes that nobody committed"}}, audit)
}
