package cdc

import (
	"github.com/pingcap/kvproto/pkg/cdcpb"
)

// subscription assembles the rows of one registration into changes, and checks their order.
type subscription struct {
	attempt
	ledger    *ledger
	requestID uint64

	initialized  bool
	lastResolved uint64
	prewrites    map[lockID][]byte
	early        []*cdcpb.Event_Row // Commits and rollbacks that have overtaken the scan.
	lastCommits  map[string]uint64  // Of live rows, by key.
}

type lockID struct {
	key     string
	startTS uint64
}

func (s *subscription) onRows(rows []*cdcpb.Event_Row) {
	for _, row := range rows {
		switch row.Type {
		case cdcpb.Event_INITIALIZED:
			s.onInitialized()
		case cdcpb.Event_COMMITTED:
			s.emit(row, row.Value)
		case cdcpb.Event_PREWRITE:
			if s.prewrites == nil {
				s.prewrites = map[lockID][]byte{}
			}
			s.prewrites[lockID{string(row.Key), row.StartTs}] = row.Value
		case cdcpb.Event_COMMIT, cdcpb.Event_ROLLBACK:
			if s.initialized {
				s.release(row)
			} else {
				s.early = append(s.early, row)
			}
		}
	}
}

func (s *subscription) onInitialized() {
	if s.initialized {
		s.violate("was initialized twice")
	}
	s.initialized = true
	for _, row := range s.early {
		s.release(row)
	}
	s.early = nil
}

func (s *subscription) release(row *cdcpb.Event_Row) {
	id := lockID{string(row.Key), row.StartTs}
	value, prewritten := s.prewrites[id]
	delete(s.prewrites, id)
	if row.Type == cdcpb.Event_ROLLBACK {
		return
	}
	if !prewritten {
		s.violate("got a commit of %s without its prewrite", row.Key)
		return
	}
	if s.lastCommits == nil {
		s.lastCommits = map[string]uint64{}
	}
	if row.CommitTs < s.lastCommits[id.key] {
		s.violate("got the commits of %s out of order", row.Key)
	}
	s.lastCommits[id.key] = row.CommitTs
	s.emit(row, value)
}

func (s *subscription) emit(row *cdcpb.Event_Row, value []byte) {
	if resolved := s.resolvedTS.Load(); row.CommitTs <= resolved {
		s.violate("got a commit of %s at %d after resolving %d", row.Key, row.CommitTs, resolved)
	}
	if !s.ledger.record(Change{string(row.Key), string(value), row.CommitTs}, s) {
		s.violate("got a commit of %s twice", row.Key)
	}
}

func (s *subscription) onResolved(ts uint64) {
	if !s.initialized {
		return
	}
	if ts < s.lastResolved {
		s.violate("resolved %d after %d", ts, s.lastResolved)
	}
	s.lastResolved = ts
	// A new leader may start out behind the old one.
	s.resolvedTS.Store(max(ts, s.resolvedTS.Load()))
}

func (s *subscription) violate(format string, args ...any) {
	s.ledger.violate("region %d "+format, append([]any{s.route.Meta.Id}, args...)...)
}
