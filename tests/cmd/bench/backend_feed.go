package main

import (
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
)

// A feed has no answers to wait for, so the store sets the pace.
const (
	feedPeriod       = time.Millisecond
	eventsPerMessage = 16
	feedRowBytes     = 200
	// Every so many messages carry a resolved timestamp for all regions too.
	messagesPerResolvedTS = 100
)

// changeFeeds sends rows for the regions that a stream has registered. Their start timestamps count
// up from 1, so that the caller can tell that none is missing.
type changeFeeds struct {
	cdcpb.UnimplementedChangeDataServer
}

func (*changeFeeds) EventFeed(stream cdcpb.ChangeData_EventFeedServer) error {
	feed := &feed{stream: stream}
	ended := make(chan error, 1)
	go func() { ended <- answerEach(stream.Recv, feed.send, feed.register) }()
	ticker := time.NewTicker(feedPeriod)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case <-ticker.C:
			if err := feed.sendRows(); err != nil {
				return err
			}
		}
	}
}

type feed struct {
	mu       sync.Mutex
	stream   cdcpb.ChangeData_EventFeedServer
	regions  []uint64
	lastTS   uint64
	messages int
}

func (f *feed) register(request *cdcpb.ChangeDataRequest) (*cdcpb.Event, error) {
	return rowEvent(request.RegionId, &cdcpb.Event_Row{Type: cdcpb.Event_INITIALIZED}), nil
}

// send starts a region's rows with the event that says so.
func (f *feed) send(initialized *cdcpb.Event) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.regions = append(f.regions, initialized.RegionId)
	return f.stream.Send(&cdcpb.ChangeDataEvent{Events: []*cdcpb.Event{initialized}})
}

func (f *feed) sendRows() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.regions) < regionsPerFeed {
		return nil
	}
	message, key := &cdcpb.ChangeDataEvent{}, keyOf(feedRowBytes)
	for range eventsPerMessage {
		f.lastTS++
		message.Events = append(message.Events, rowEvent(f.regions[f.lastTS%regionsPerFeed], &cdcpb.Event_Row{
			Type: cdcpb.Event_COMMITTED, OpType: cdcpb.Event_Row_PUT, StartTs: f.lastTS, CommitTs: f.lastTS + 1,
			Key: key, Value: valueOf(key),
		}))
	}
	if f.messages++; f.messages%messagesPerResolvedTS == 0 {
		message.ResolvedTs = &cdcpb.ResolvedTs{Regions: f.regions, Ts: f.lastTS, RequestId: feedRequestID}
	}
	return f.stream.Send(message)
}

func rowEvent(region uint64, row *cdcpb.Event_Row) *cdcpb.Event {
	return &cdcpb.Event{
		RegionId: region, RequestId: feedRequestID,
		Event: &cdcpb.Event_Entries_{Entries: &cdcpb.Event_Entries{Entries: []*cdcpb.Event_Row{row}}},
	}
}
