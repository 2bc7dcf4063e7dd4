package cdc

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"google.golang.org/grpc"
)

const (
	openTries     = 8
	openPause     = 100 * time.Millisecond
	errorInterval = 100 * time.Millisecond
	errorBurst    = 3
)

var errUnanswered = errors.New("the stream ended before the registration was answered")

// legacySender is the one goroutine that registers a table's regions in TiCDC 5.2. It also opens
// the streams, so all regions wait while it tries a dead address for one.
type legacySender struct {
	*Client
	router        *router
	conns         map[string]*grpc.ClientConn
	streams       map[string]*legacyStream
	lastRequestID uint64
}

type legacyStream struct {
	*legacySender
	addr       string
	stream     cdcpb.ChangeData_EventFeedClient
	cancel     context.CancelFunc
	errorLimit limiter
	answered   map[uint64]*subscription // By region, and only for the receiver.

	mu         sync.Mutex
	unanswered map[uint64]*subscription // By request id. Nil once the stream is given up.
}

func startLegacySender(c *Client) *legacySender {
	s := &legacySender{Client: c, router: newRouter(&c.started), conns: map[string]*grpc.ClientConn{}, streams: map[string]*legacyStream{}}
	c.tasks.Go(func() { s.router.tickUntilDone(c.ctx) })
	c.tasks.Go(func() {
		for {
			select {
			case a := <-s.router.slots:
				s.register(a)
			case <-c.ctx.Done():
				return
			}
		}
	})
	return s
}

func (s *legacySender) register(a attempt) {
	s.lastRequestID++
	sub, addr := &subscription{attempt: a, ledger: &s.ledger, requestID: s.lastRequestID}, a.route.Addr
	request := s.registration(a, sub.requestID)
	for s.streams[addr] == nil || !s.streams[addr].expect(sub) {
		var err error
		if s.streams[addr], err = s.openWithRetries(a); err != nil {
			s.count(func(n *Counts) { n.FailedOpens++ })
			s.blameStore(a, err)
			return
		}
	}
	stream := s.streams[addr]
	s.router.countScan(addr, +1)
	if stream.stream.Send(request) == nil {
		return
	}
	delete(s.streams, addr)
	if stream.take(sub.requestID) != nil {
		s.router.countScan(addr, -1)
		s.pauseAtRandom()
		s.retry(a)
	}
}

func (s *legacySender) openWithRetries(a attempt) (*legacyStream, error) {
	for try := 1; ; try++ {
		stream, err := s.open(a)
		if err == nil || try == openTries {
			return stream, err
		}
		s.pause(openPause)
	}
}

func (s *legacySender) open(a attempt) (*legacyStream, error) {
	addr := a.route.Addr
	if s.conns[addr] == nil {
		conn, err := dial(addr)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(s.ctx, func() { conn.Close() })
		s.conns[addr] = conn
	}
	if err := s.checkStoreVersion(a); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(s.ctx)
	stream, err := cdcpb.NewChangeDataClient(s.conns[addr]).EventFeed(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	opened := &legacyStream{
		legacySender: s, addr: addr, stream: stream, cancel: cancel, errorLimit: limiter{interval: errorInterval, burst: errorBurst},
		answered: map[uint64]*subscription{}, unanswered: map[uint64]*subscription{},
	}
	s.tasks.Go(opened.receive)
	return opened, nil
}

func (s *legacySender) pauseAtRandom() { s.pause(rand.N(100 * time.Millisecond)) }

// expect reports false if the stream has been given up.
func (s *legacyStream) expect(sub *subscription) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unanswered != nil {
		s.unanswered[sub.requestID] = sub
	}
	return s.unanswered != nil
}

func (s *legacyStream) take(requestID uint64) *subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.unanswered, requestID)
	return s.unanswered[requestID]
}

func (s *legacyStream) receive() {
	defer s.giveUp()
	for {
		message, err := s.stream.Recv()
		if err != nil {
			s.count(func(n *Counts) { n.BrokenStreams++ })
			s.pauseAtRandom()
			return
		}
		for _, event := range message.Events {
			if !s.handle(event) {
				return
			}
		}
		for _, regionID := range message.ResolvedTs.GetRegions() {
			if sub := s.answered[regionID]; sub != nil {
				sub.onResolved(message.ResolvedTs.Ts)
			}
		}
	}
}

// handle reports false when an error has taken the last region that was answered.
func (s *legacyStream) handle(event *cdcpb.Event) bool {
	sub := s.answered[event.RegionId]
	if sub == nil || sub.requestID != event.RequestId {
		if sub = s.take(event.RequestId); sub == nil {
			s.violate("region %d got an event for request %d, which is not subscribed", event.RegionId, event.RequestId)
			return true
		}
		s.answered[event.RegionId] = sub
	}
	wasScanning, reason := !sub.initialized, event.GetError()
	sub.onRows(event.GetEntries().GetEntries())
	if reason != nil {
		delete(s.answered, event.RegionId)
		s.pause(s.errorLimit.reserve()) // It also holds up the stream's healthy regions.
		s.onRegionError(sub.attempt, reason)
	}
	if wasScanning && (sub.initialized || reason != nil) {
		s.router.countScan(s.addr, -1)
	}
	return len(s.answered) > 0
}

// giveUp blames the store only for unanswered registrations. The others go back to the same address.
func (s *legacyStream) giveUp() {
	s.mu.Lock()
	unanswered := s.unanswered
	s.unanswered = nil
	s.mu.Unlock()
	s.cancel()
	for _, sub := range s.answered {
		if !sub.initialized {
			s.router.countScan(s.addr, -1)
		}
		s.retry(sub.attempt)
	}
	for _, sub := range unanswered {
		s.router.countScan(s.addr, -1)
		s.blameStore(sub.attempt, errUnanswered)
	}
}
