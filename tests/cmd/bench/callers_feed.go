package main

import (
	"fmt"

	"github.com/pingcap/kvproto/pkg/cdcpb"

	"tikv-sidecar/tests/stub"
)

const (
	regionsPerFeed = 250
	feedRequestID  = 1
)

// feedReader subscribes to regions of its own. Its operation is to receive one message of rows.
func feedReader(s *session, caller int) (operation, error) {
	conn, err := s.dial(s.stores[0], caller%s.connections)
	if err != nil {
		return nil, err
	}
	stream, err := cdcpb.NewChangeDataClient(conn).EventFeed(s.ctx)
	if err != nil {
		return nil, err
	}
	for i := range regionsPerFeed {
		region := s.layout.region(caller*regionsPerFeed + i).Region
		_ = stream.Send(&cdcpb.ChangeDataRequest{ // Recv tells why it failed.
			Header:   &cdcpb.Header{ClusterId: stub.ClusterID, TicdcVersion: "8.5.0"},
			RegionId: region.Id, RegionEpoch: region.RegionEpoch, StartKey: region.StartKey, EndKey: region.EndKey,
			RequestId: feedRequestID, Request: &cdcpb.ChangeDataRequest_Register_{Register: &cdcpb.ChangeDataRequest_Register{}},
		})
	}
	receive := func(events int, isRight func(*cdcpb.Event_Row) bool) error {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		if len(message.Events) != events {
			return fmt.Errorf("a message has %d events, not %d", len(message.Events), events)
		}
		for _, event := range message.Events {
			if rows := event.GetEntries().GetEntries(); len(rows) != 1 || !isRight(rows[0]) {
				return fmt.Errorf("unexpected event %q", event)
			}
		}
		return nil
	}
	for range regionsPerFeed {
		if err := receive(1, func(row *cdcpb.Event_Row) bool { return row.Type == cdcpb.Event_INITIALIZED }); err != nil {
			return nil, err
		}
	}
	var lastTS uint64
	return func() error {
		return receive(eventsPerMessage, func(row *cdcpb.Event_Row) bool {
			lastTS++
			return row.StartTs == lastTS && len(row.Value) == feedRowBytes
		})
	}, nil
}
