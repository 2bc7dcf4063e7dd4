package conformance

import (
	"os"
	"testing"

	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/testbed/network"
)

func TestMain(m *testing.M) {
	network.Isolate()
	os.Exit(m.Run())
}

// Real servers are slow to start, so each cluster goes through all its states.

func TestAPIV1WithOnePool(t *testing.T) {
	runStates(t, testbed.Options{}, []state{
		{"healthy", healthy},
		{"misaddressed", misaddressed},
		{"not leader", notLeader},
		{"forwarding", forwarding},
		{"PD follower", pdFollower},
		{"pool hung", poolHung},
		{"pool full", poolFull},
		{"throttled", throttled},
		{"apply hung at the leader", applyHungAtLeader},
		{"follower ahead of the leader", followerAhead},
		{"apply hung at a follower", applyHungAtFollower},
		{"raft stalled", raftStalled},
		{"killed", killed},
		{"just restarted", justRestarted},
		{"sidecar and a follower that is ahead", steeredReadIsNotAhead},
	})
}

func TestAPIV2WithSeparatePools(t *testing.T) {
	runStates(t, testbed.Options{APIV2: true, SeparateReadPools: true}, []state{
		{"healthy", healthyOnAPIV2},
		{"coprocessor pool hung", coprocessorPoolHung},
		{"coprocessor pool full", coprocessorPoolFull},
		{"storage pool full", storagePoolFull},
		{"sidecar and a follower that is ahead", steeredReadIsNotAhead},
	})
}
