package workload

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/cluster"
)

func prepared(t *testing.T) (*Workload, *Client) {
	c, err := cluster.Start(cluster.Config{Stores: 3, Regions: 3})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	client, err := Connect(t.Context(), Settings{Name: "direct", PDAddrs: c.PDAddrs()})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	w, err := Prepare(t.Context(), []*Client{client}, 3)
	require.NoError(t, err)
	return w, client
}

func TestReadsAreWrongOnceTheDataIs(t *testing.T) {
	w, client := prepared(t)
	require.NoError(t, client.raw.Put(t.Context(), rawKey(1), []byte("another")))
	neverWritten := cluster.Key(1, "lost")
	w.newest[1].Store(&neverWritten)
	for _, kind := range []Kind{Snapshot, Point, Raw} {
		for region, wrong := range []bool{false, true} {
			op := w.perform(t.Context(), client, kind, region)
			require.NoError(t, op.Err)
			require.Equal(t, wrong, op.Wrong, "%s in region %d", kind, region)
		}
	}
}

func TestTheAuditFindsEachMisreportedCommit(t *testing.T) {
	w, client := prepared(t)
	committed, absent := w.perform(t.Context(), client, Write, 0).key, cluster.Key(0, "absent")
	failure := errors.New("failed")
	w.operations = []Operation{
		{Kind: Write, key: committed},
		{Kind: Write, key: absent, Err: failure},
		{Kind: Write, key: committed, Err: failure, inDoubt: true},
		{Kind: Write, key: committed, Err: failure},
		{Kind: Write, key: absent},
	}
	audited, err := w.Audit(t.Context())
	require.NoError(t, err)
	var wrong []bool
	for _, op := range audited {
		wrong = append(wrong, op.Wrong)
	}
	require.Equal(t, []bool{false, false, false, true, true}, wrong)
}

func TestARunCountsItsRequests(t *testing.T) {
	w, client := prepared(t)
	before := client.Attempts()
	arriving, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		for client.Attempts() < before+10 && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	w.Run(t.Context(), arriving, 12)
	operations, err := w.Audit(t.Context())
	require.NoError(t, err)
	for _, kind := range Kinds {
		require.True(t, slices.ContainsFunc(operations, func(op Operation) bool { return op.Kind == kind }), kind)
	}
	require.False(t, slices.ContainsFunc(operations, func(op Operation) bool { return op.Wrong || op.Err != nil }))
}

func TestASummaryStartsAtTheFault(t *testing.T) {
	faultAt := time.Now()
	read := func(began, took time.Duration, err error) Operation {
		return Operation{Client: "direct", Kind: Raw, Began: faultAt.Add(began), Took: took, Err: err}
	}
	operations := []Operation{
		read(-9*time.Second, 8*time.Second, nil), // It was over by then.
		read(-time.Second, 5*time.Second, nil),
		read(2*time.Second, 3*time.Second, nil),
		read(4*time.Second, time.Millisecond, errors.New("failed")),
		{Client: "sidecar", Kind: Raw, Began: faultAt, Took: time.Hour},
		{Client: "direct", Kind: Write, Began: faultAt, Took: time.Hour},
	}
	for range 97 {
		operations = append(operations, read(6*time.Second, time.Second, nil))
	}
	require.Equal(t, Summary{Failed: 1, Suffered: 3, P99: 3 * time.Second, Worst: 5 * time.Second, SettledP99: time.Second, ClearAfter: 4 * time.Second},
		Summarise(operations, "direct", Raw, faultAt))
}
