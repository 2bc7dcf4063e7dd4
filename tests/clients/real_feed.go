package clients

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tikv/client-go/v2/oracle"

	"tikv-sidecar/tests/cdc"
	clientgo "tikv-sidecar/tests/harness/clients"
)

// timestampNow need not ask PD, whose clock is this host's.
func timestampNow() uint64 { return oracle.GoTimeToTS(time.Now()) }

// addCheckpoint adds an operation that waits until a feed has passed the moment of the call. Its
// worst time is thus the feed's longest stall.
func (s *seat) addCheckpoint(awaitPast func(ctx context.Context, ts uint64) error) {
	catchUp := func(ctx context.Context) error { return awaitPast(ctx, timestampNow()) }
	s.operations = append(s.operations, &operation{
		kind: "checkpoint", lags: true, call: func(ctx context.Context, _ int) error { return catchUp(ctx) },
	})
	s.audits = append(s.audits, catchUp)
}

// startFeedModel runs the model of today's TiCDC on the stores' real change feeds, beside a writer.
func (s *seat) startFeedModel(ctx context.Context) error {
	feed, err := cdc.Start(ctx, cdc.Current, s.pdAddrs, timestampNow())
	if err != nil {
		return err
	}
	s.onClose(feed.Close)
	s.addCheckpoint(feed.WaitResolved)
	s.audits = append(s.audits, func(context.Context) error {
		if violations := feed.Violations(); len(violations) > 0 {
			return fmt.Errorf("%d violations, the first: %s", len(violations), violations[0])
		}
		return nil
	})
	return s.addFeedWriter(feed.HasReceived)
}

// addFeedWriter commits rows, and audits that the feed has each one.
func (s *seat) addFeedWriter(hasReceived func(key, value string) bool) error {
	writer, err := clientgo.NewTxn(s.pdAddrs)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, writer.Close)
	s.addRows(func(ctx context.Context, serial int) error {
		txn, err := writer.Begin()
		if err != nil {
			return err
		}
		txn.SetEnable1PC(true) // A lock would let one path's writer hold back the other's feed.
		return errors.Join(txn.Set([]byte(s.entryKey("row", serial)), []byte(s.entryValue("row", serial))), txn.Commit(ctx))
	}, func(serial int) bool { return hasReceived(s.entryKey("row", serial), s.entryValue("row", serial)) })
	return nil
}

// addRows adds the writes that a feed is to deliver. It must follow addCheckpoint, whose audit lets
// the feed catch up.
func (s *seat) addRows(commit func(ctx context.Context, serial int) error, isDelivered func(serial int) bool) {
	rows := &entries{put: commit, check: func(_ context.Context, serial int) error {
		if !isDelivered(serial) {
			return fmt.Errorf("%w: the feed lacks row %d", errWrongAnswer, serial)
		}
		return nil
	}}
	s.addOperation("write", rows.write)
	s.audits = append(s.audits, rows.audit)
}
