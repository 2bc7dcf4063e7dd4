package capture_test

import (
	"testing"

	"tikv-sidecar/tests/capture"
)

// The other tests rest on these checks, so each is shown to be able to fail.

func TestWatcherCountsAGhostThatLastsOneRevision(t *testing.T) {
	e := newDirectEnv(t)
	ghost := e.register(e.etcd, capture.FlatLayout, longTTL)
	successor := e.register(e.etcd, capture.FlatLayout, longTTL)
	e.NoError(errorOf(e.etcd.Revoke(e.ctx, ghost.Lease)))

	history := e.history()
	e.Len(history, 4)
	e.Equal(1, history.GhostRevisions())
	e.Equal([]capture.Entry{ghost}, history[2].Ghosts())
	e.Equal([]capture.Entry{successor}, history.Latest().Entries)
}

func TestWatcherCountsAnEvictionButNotADeath(t *testing.T) {
	e := newDirectEnv(t)
	pair := e.startPair(capture.Config{TTL: longTTL})
	pair[1].Kill()
	for _, process := range pair {
		e.NoError(errorOf(e.etcd.Revoke(e.ctx, process.Latest().Lease)))
	}
	e.Equal(1, e.history().LivingEvicted(pair[0]))
	e.Zero(e.history().LivingEvicted(pair[1]))
}
