package cluster

import (
	"github.com/pingcap/kvproto/pkg/cdcpb"
)

const (
	feedMemoryQuota = 512 << 20 // TiKV's sink-memory-quota, for all feeds of a store.
	maxBatchEvents  = 64
	maxBatchBytes   = 6 << 20
)

// outbox holds the messages of one feed that gRPC has not taken yet.
type outbox struct {
	messages []queuedMessage
	bytes    int
	filled   chan struct{}
	drained  chan struct{} // Closed and replaced whenever a message has been sent.
}

type queuedMessage struct {
	*cdcpb.ChangeDataEvent
	bytes int
}

func newOutbox() outbox { return outbox{filled: make(chan struct{}, 1), drained: make(chan struct{})} }

// post adds an event to the last waiting message if it fits, so that a burst leaves in batches.
func (f *feed) post(event *cdcpb.Event) {
	size := event.Size()
	if waiting := f.outbox.messages; len(waiting) > 0 {
		last := &waiting[len(waiting)-1]
		if last.ResolvedTs == nil && len(last.Events) < maxBatchEvents && last.bytes+size <= maxBatchBytes {
			last.Events, last.bytes = append(last.Events, event), last.bytes+size
			f.account(size)
			return
		}
	}
	f.postMessage(&cdcpb.ChangeDataEvent{Events: []*cdcpb.Event{event}})
}

func (f *feed) postMessage(message *cdcpb.ChangeDataEvent) {
	size := message.Size()
	f.outbox.messages = append(f.outbox.messages, queuedMessage{message, size})
	f.account(size)
	select {
	case f.outbox.filled <- struct{}{}:
	default:
	}
}

func (f *feed) account(bytes int) {
	f.outbox.bytes += bytes
	f.service.queuedBytes += bytes
}

// sendAll empties the outbox into the stream until either ends.
func (f *feed) sendAll(stream cdcpb.ChangeData_EventFeedServer) error {
	hub := f.service.hub
	for f.ctx.Err() == nil {
		var next queuedMessage
		hub.locked(func() {
			if waiting := f.outbox.messages; len(waiting) > 0 {
				next, waiting[0], f.outbox.messages = waiting[0], queuedMessage{}, waiting[1:]
			}
		})
		if next.ChangeDataEvent == nil {
			select {
			case <-f.outbox.filled:
			case <-f.ctx.Done():
			}
			continue
		}
		if err := stream.Send(next.ChangeDataEvent); err != nil {
			return err
		}
		hub.locked(func() {
			f.account(-next.bytes)
			f.SentBytes += next.bytes
			close(f.outbox.drained)
			f.outbox.drained = make(chan struct{})
		})
	}
	return nil
}

// waitForRoom holds a scan, and so its slot, while the feed's reader is far behind.
func (f *feed) waitForRoom() {
	const room = 16 << 20
	for f.ctx.Err() == nil {
		var drained chan struct{}
		f.service.hub.locked(func() {
			if f.outbox.bytes > room {
				drained = f.outbox.drained
			}
		})
		if drained == nil {
			return
		}
		select {
		case <-drained:
		case <-f.ctx.Done():
		}
	}
}
