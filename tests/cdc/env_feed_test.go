package cdc

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/cluster"
)

// dialect is the method and version by which a client shows its age.
type dialect struct{ method, version string }

var (
	multiplexing = dialect{"EventFeedV2", "8.5.0"}
	unthrottled  = dialect{"EventFeed", "7.1.0"}
	routed       = dialect{"EventFeed", "6.1.0"}
	legacy       = dialect{"EventFeed", "5.2.1"}
	unparsable   = dialect{"EventFeed", "master"}
)

// feed is one stream with no retries. It reads from the network only as fast as the test does.
type feed struct {
	*env
	dialect
	stream   cdcpb.ChangeData_EventFeedClient
	close    func()
	messages chan *cdcpb.ChangeDataEvent
	endedBy  error // Set once messages is closed.

	unread   []*cdcpb.Event
	resolved map[uint64]uint64 // The latest, by region.
}

// dialStore returns a client with a connection of its own.
func (e *env) dialStore(storeID uint64) (cdcpb.ChangeDataClient, func()) {
	addr, err := e.wire.StoreAddr(e.ctx, storeID)
	e.NoError(err)
	conn, err := dial(addr)
	e.NoError(err)
	hangUp := func() { conn.Close() }
	e.t.Cleanup(hangUp)
	return cdcpb.NewChangeDataClient(conn), hangUp
}

func (e *env) openFeed(storeID uint64, d dialect) *feed {
	f, err := e.tryOpenFeed(storeID, d)
	e.NoError(err)
	return f
}

func (e *env) tryOpenFeed(storeID uint64, d dialect) (*feed, error) {
	store, hangUp := e.dialStore(storeID)
	f, err := e.openFeedOn(store, d)
	f.close = hangUp
	return f, err
}

func (e *env) openFeedOn(store cdcpb.ChangeDataClient, d dialect) (f *feed, err error) {
	f = &feed{env: e, dialect: d, messages: make(chan *cdcpb.ChangeDataEvent), resolved: map[uint64]uint64{}}
	if d.method == "EventFeedV2" {
		f.stream, err = store.EventFeedV2(withMultiplexing(e.ctx))
	} else {
		f.stream, err = store.EventFeed(e.ctx)
	}
	if err == nil {
		go f.pump()
	}
	return f, err
}

func (f *feed) pump() {
	defer close(f.messages)
	for f.endedBy == nil {
		var message *cdcpb.ChangeDataEvent
		if message, f.endedBy = f.stream.Recv(); message != nil {
			select {
			case f.messages <- message:
			case <-f.ctx.Done():
			}
		}
	}
}

func (f *feed) request(region cluster.Region, requestID uint64) *cdcpb.ChangeDataRequest {
	return &cdcpb.ChangeDataRequest{
		Header:   &cdcpb.Header{ClusterId: f.cluster.ID, TicdcVersion: f.version},
		RegionId: region.Meta.Id, RegionEpoch: region.Meta.RegionEpoch, RequestId: requestID,
		StartKey: region.Meta.StartKey, EndKey: region.Meta.EndKey, CheckpointTs: f.cluster.Now(),
	}
}

func (f *feed) send(request *cdcpb.ChangeDataRequest) { f.NoError(f.stream.Send(request)) }

func (f *feed) register(region cluster.Region, requestID uint64) {
	f.send(f.request(region, requestID))
}

// subscribe registers regions, and waits until they are initialized.
func (f *feed) subscribe(requestID uint64, regions ...cluster.Region) *feed {
	f.t.Helper()
	for _, region := range regions {
		f.register(region, requestID)
	}
	f.requireInitialized(len(regions))
	return f
}

// subscribeOften subscribes to one region with each request id from 1 to count.
func (f *feed) subscribeOften(region cluster.Region, count int) *feed {
	const batch = 1000 // Well within what a store accepts at once.
	for done := 0; done < count; done += batch {
		size := min(batch, count-done)
		for i := range size {
			f.register(region, uint64(done+i+1))
		}
		f.requireInitialized(size)
	}
	return f
}

func (f *feed) requireInitialized(count int) {
	f.t.Helper()
	for range count {
		f.Equal(cdcpb.Event_INITIALIZED, f.nextRow().Type)
	}
}

// read takes in one message. It reports false if the stream or the context has ended.
func (f *feed) read(ctx context.Context) bool {
	select {
	case message, open := <-f.messages:
		for _, event := range message.GetEvents() {
			if ts := event.GetResolvedTs(); ts != 0 {
				f.resolved[event.RegionId] = ts
			} else {
				f.unread = append(f.unread, event)
			}
		}
		for _, regionID := range message.GetResolvedTs().GetRegions() {
			f.resolved[regionID] = message.ResolvedTs.Ts
		}
		return open
	case <-ctx.Done():
		return false
	}
}

func (f *feed) mustRead() {
	f.t.Helper()
	if !f.read(f.ctx) {
		f.NoError(f.ctx.Err(), "waiting for a message")
		f.FailNow("the stream has ended", f.endedBy)
	}
}

// next returns the next event other than a resolved timestamp.
func (f *feed) next() (event *cdcpb.Event) {
	f.t.Helper()
	for len(f.unread) == 0 {
		f.mustRead()
	}
	event, f.unread = f.unread[0], f.unread[1:]
	return event
}

func (f *feed) nextRow() *cdcpb.Event_Row {
	f.t.Helper()
	event := f.next()
	f.Len(event.GetEntries().GetEntries(), 1, "%v", event)
	return event.GetEntries().Entries[0]
}

func (f *feed) waitResolved(region cluster.Region, ts uint64) {
	f.t.Helper()
	for f.resolved[region.Meta.Id] < ts {
		f.mustRead()
	}
}

// eventsWithin returns the events that come in a time, during which the stream must stay open.
func (f *feed) eventsWithin(duration time.Duration) (events []*cdcpb.Event) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.ctx, duration)
	defer cancel()
	for f.read(ctx) {
	}
	if ctx.Err() == nil {
		f.FailNow("the stream has ended", f.endedBy)
	}
	events, f.unread = f.unread, nil
	return events
}

// waitEnd returns the status of a stream that ends without another event.
func (f *feed) waitEnd() codes.Code {
	f.t.Helper()
	for f.read(f.ctx) {
	}
	f.NoError(f.ctx.Err(), "waiting for the stream to end")
	f.Empty(f.unread)
	if errors.Is(f.endedBy, io.EOF) {
		return codes.OK
	}
	return status.Code(f.endedBy)
}
