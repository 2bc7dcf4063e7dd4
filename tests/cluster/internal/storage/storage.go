// Package storage holds the cluster's data, once for all replicas, and runs commands on it.
package storage

import (
	"bytes"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/tikv/client-go/v2/util/codec"
)

// Storage keeps raw and transactional data apart, since the mock's layouts would collide.
type Storage struct {
	raw   rawData
	txn   txnData
	apiV2 bool // Region boundaries are then encoded for raw keys too.
}

// New returns an empty Storage.
func New(apiV2 bool) (*Storage, error) {
	s := &Storage{apiV2: apiV2}
	s.txn.asyncLocks = map[lockID]asyncLock{}
	s.txn.journal = newJournal()
	var err error
	if s.raw.engine, err = newEngine(); err != nil {
		return nil, err
	}
	if s.txn.engine, err = newEngine(); err != nil {
		s.raw.engine.Close()
		return nil, err
	}
	return s, nil
}

// Execute runs a request that has passed the region's checks, and may change the request. It
// returns nil for a command that is not simulated.
func (s *Storage) Execute(request any, region *metapb.Region) any {
	txnSpan := span{decodeKey(region.StartKey), decodeKey(region.EndKey)}
	rawSpan := span{region.StartKey, region.EndKey}
	if s.apiV2 {
		rawSpan = txnSpan
	}
	if response := s.raw.execute(request, rawSpan); response != nil {
		return response
	}
	return s.txn.execute(request, txnSpan)
}

// Close frees the data. No request may be running.
func (s *Storage) Close() {
	s.raw.engine.Close()
	s.txn.engine.Close()
}

// EncodeKey gives a transactional key in the memcomparable form of region boundaries.
func EncodeKey(key []byte) []byte { return codec.EncodeBytes(nil, key) }

func decodeKey(boundary []byte) []byte {
	_, key, _ := codec.DecodeBytes(boundary, nil) // Only the empty boundary fails, and stays empty.
	return key
}

// span is the key range [start, end). An empty end is no bound.
type span struct{ start, end []byte }

// clip returns the part of [start, end) that lies in the span.
func (s span) clip(start, end []byte) ([]byte, []byte) {
	if bytes.Compare(start, s.start) < 0 {
		start = s.start
	}
	if len(end) == 0 || (len(s.end) > 0 && bytes.Compare(end, s.end) > 0) {
		end = s.end
	}
	return start, end
}

// clipScan clips a scan's bounds in place. A reverse scan starts at its upper bound.
func (s span) clipScan(from, to *[]byte, reverse bool) {
	if reverse {
		from, to = to, from
	}
	*from, *to = s.clip(*from, *to)
}
