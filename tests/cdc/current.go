package cdc

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	tableRequestID = 1 // Every attempt for a table has the same.
	reopenPause    = time.Second
	// TiCDC sets no limit, but 7.5.1 on two cores took about this long for each registration, with its
	// locks and logs. Any faster, the model would swamp a store's scans where TiCDC does not.
	registrationCost = 80 * time.Microsecond
)

// currentSender gives each store a stream and a queue of its own, as TiCDC does from 7.5 on.
type currentSender struct {
	*Client
	streams map[string]*currentStream
	speed   limiter
}

type currentStream struct {
	*Client
	waiting *queue[attempt]

	mu            sync.Mutex
	subscriptions map[uint64]*subscription
}

func newCurrentSender(c *Client) *currentSender {
	return &currentSender{Client: c, streams: map[string]*currentStream{}, speed: limiter{interval: registrationCost, burst: 1000}}
}

func (s *currentSender) send(a attempt) {
	s.pause(s.speed.reserve())
	stream := s.streams[a.route.Addr]
	if stream == nil {
		stream = &currentStream{Client: s.Client, waiting: newQueue[attempt]()}
		s.streams[a.route.Addr] = stream
		s.tasks.Go(func() { stream.waiting.each(s.ctx, stream.runAndFailAll) })
	}
	stream.waiting.push(a)
}

func (s *currentStream) runAndFailAll(first attempt) {
	s.subscriptions = map[uint64]*subscription{}
	s.track(first)
	cause := s.run(first)
	for _, sub := range s.subscriptions {
		s.blameStore(sub.attempt, cause)
	}
	for _, a := range s.waiting.takeAll() {
		s.blameStore(a, cause)
	}
	s.pause(reopenPause)
}

// run uses one connection until it fails.
func (s *currentStream) run(first attempt) error {
	ctx, fail := context.WithCancelCause(s.ctx)
	defer fail(nil)
	stream, err := s.open(ctx, first)
	if err != nil {
		s.count(func(n *Counts) { n.FailedOpens++ })
		return err
	}
	var receiver sync.WaitGroup
	defer receiver.Wait()
	receiver.Go(func() {
		if err := s.receive(stream); !isCleanEnd(err) {
			fail(err)
		} else if ctx.Err() == nil {
			s.violate("a stream ended with %v, after which TiCDC never retries its regions", err)
		}
	})
	for next, ok := first, true; ok; {
		if err := stream.Send(s.registration(next, tableRequestID)); err != nil {
			fail(err)
		}
		if next, ok = s.waiting.pop(ctx); ok {
			s.track(next)
		}
	}
	s.count(func(n *Counts) { n.BrokenStreams++ })
	return context.Cause(ctx)
}

// open dials, and learns from an empty call whether the store can multiplex.
func (s *currentStream) open(ctx context.Context, first attempt) (cdcpb.ChangeData_EventFeedClient, error) {
	if err := s.checkStoreVersion(first); err != nil {
		return nil, err
	}
	conn, err := dial(first.route.Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	store := cdcpb.NewChangeDataClient(conn)
	switch err := probe(ctx, store); {
	case isCleanEnd(err):
		return store.EventFeedV2(withMultiplexing(ctx))
	case status.Code(err) == codes.Unimplemented:
		return store.EventFeed(ctx)
	default:
		return nil, err
	}
}

// probe returns how an empty, half-closed EventFeedV2 call ends.
func probe(ctx context.Context, store cdcpb.ChangeDataClient) error {
	stream, err := store.EventFeedV2(withMultiplexing(ctx))
	if err == nil {
		stream.CloseSend()
		_, err = stream.Recv()
	}
	return err
}

func isCleanEnd(err error) bool {
	return err == nil || errors.Is(err, io.EOF) || status.Code(err) == codes.Canceled
}

func (s *currentStream) track(a attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions[a.route.Meta.Id] = &subscription{attempt: a, ledger: &s.ledger}
}

func (s *currentStream) receive(stream cdcpb.ChangeData_EventFeedClient) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		s.handle(message)
	}
}

func (s *currentStream) handle(message *cdcpb.ChangeDataEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range message.Events {
		switch sub := s.subscriptions[event.RegionId]; {
		case sub == nil || event.RequestId != tableRequestID:
			s.violate("region %d got an event for request %d, which is not subscribed", event.RegionId, event.RequestId)
		case event.GetError() != nil:
			delete(s.subscriptions, event.RegionId)
			s.onRegionError(sub.attempt, event.GetError())
		default:
			sub.onRows(event.GetEntries().GetEntries())
		}
	}
	for _, regionID := range message.ResolvedTs.GetRegions() {
		if sub := s.subscriptions[regionID]; sub != nil {
			sub.onResolved(message.ResolvedTs.Ts)
		}
	}
}
