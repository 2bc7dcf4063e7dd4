package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/errorpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Feed describes one open change feed of a store.
type Feed struct {
	Method        string // "EventFeed" or "EventFeedV2".
	Features      string // The metadata of that name.
	ClientVersion string // That of the first request.
	Subscriptions int
	SentBytes     int
}

// feedService is the ChangeData service of one run of a store. The hub's mutex guards it.
type feedService struct {
	*storeProcess
	hub         *feedHub
	feeds       map[*feed]struct{}
	scans       chan *subscription
	scanBytes   queue
	queuedBytes int // In the outboxes of all feeds.
}

// feed is one stream.
type feed struct {
	Feed
	service       *feedService
	ctx           context.Context
	cancel        context.CancelCauseFunc
	greeted       bool
	subscriptions map[subscriptionID]*subscription
	outbox        outbox
}

func (p *storeProcess) startFeedService() {
	s := &feedService{
		storeProcess: p, hub: &p.cluster.feeds,
		feeds: map[*feed]struct{}{}, scans: make(chan *subscription, maxOutstandingScans),
	}
	p.feedService = s
	cdcpb.RegisterChangeDataServer(p.server, s)
	for range scanSlots {
		go s.runScans()
	}
	go s.followRegions()
}

// Feeds returns the store's open change feeds, in no order.
func (s *Store) Feeds() (feeds []Feed) {
	p := s.currentProcess()
	if p == nil {
		return nil
	}
	s.cluster.feeds.mu.Lock()
	defer s.cluster.feeds.mu.Unlock()
	for f := range p.feedService.feeds {
		f.Subscriptions = len(f.subscriptions)
		feeds = append(feeds, f.Feed)
	}
	return feeds
}

// EndFeeds ends the store's open change feeds with a status, which may be OK.
func (s *Store) EndFeeds(code codes.Code) {
	if p := s.currentProcess(); p != nil {
		s.cluster.feeds.locked(func() {
			for f := range p.feedService.feeds {
				f.cancel(cmp.Or(status.Error(code, "the store ended the feed"), io.EOF))
			}
		})
	}
}

func (s *feedService) EventFeed(stream cdcpb.ChangeData_EventFeedServer) error {
	return s.serveFeed(Feed{Method: "EventFeed"}, stream)
}

func (s *feedService) EventFeedV2(stream cdcpb.ChangeData_EventFeedV2Server) error {
	if isBefore(s.cluster.config.StoreVersion, 7, 3, 0) {
		return status.Error(codes.Unimplemented, "")
	}
	return s.serveFeed(Feed{Method: "EventFeedV2", Features: header(stream.Context(), "features")}, stream)
}

func (s *feedService) serveFeed(description Feed, stream cdcpb.ChangeData_EventFeedServer) error {
	ctx, cancel := context.WithCancelCause(stream.Context())
	f := &feed{Feed: description, service: s, ctx: ctx, cancel: cancel, subscriptions: map[subscriptionID]*subscription{}, outbox: newOutbox()}
	s.hub.locked(func() { s.feeds[f] = struct{}{} })
	defer s.hub.locked(f.close)
	go func() {
		for {
			request, err := stream.Recv()
			if err != nil {
				cancel(err)
				return
			}
			s.hub.locked(func() { f.handle(request) })
		}
	}()
	cancel(f.sendAll(stream))
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil // A half-close ends the feed.
}

func (f *feed) close() {
	for _, sub := range f.subscriptions {
		sub.end()
	}
	f.service.queuedBytes -= f.outbox.bytes
	delete(f.service.feeds, f)
}

func (f *feed) handle(request *cdcpb.ChangeDataRequest) {
	if f.ctx.Err() != nil {
		return
	}
	if !f.greeted {
		f.greeted, f.ClientVersion = true, request.Header.GetTicdcVersion()
	}
	if request.GetDeregister() != nil {
		f.deregister(subscriptionID{request.RequestId, request.RegionId})
		return
	}
	stats := f.service.hub.statsOf(f.service.ID)
	stats.Registrations++
	if refusal := f.refuse(request, stats); refusal != nil {
		f.post(&cdcpb.Event{RegionId: request.RegionId, RequestId: request.RequestId, Event: &cdcpb.Event_Error{Error: refusal}})
		return
	}
	sub := &subscription{subscriptionID: subscriptionID{request.RequestId, request.RegionId}, feed: f, request: request}
	f.subscriptions[f.keyOf(sub.subscriptionID)] = sub
	stats.OutstandingScans++
	f.service.scans <- sub
}

// refuse makes TiKV's checks in TiKV's order. Leadership and epoch wait for the scan's turn.
func (f *feed) refuse(request *cdcpb.ChangeDataRequest, stats *FeedStats) *cdcpb.Error {
	c := f.service.cluster
	if asked := request.Header.GetClusterId(); asked != c.ID && !isBefore(f.ClientVersion, 5, 3, 0) {
		return &cdcpb.Error{ClusterIdMismatch: &cdcpb.ClusterIDMismatch{Current: c.ID, Request: asked}}
	}
	if stats.OutstandingScans >= maxOutstandingScans {
		stats.Busy++
		return &cdcpb.Error{ServerIsBusy: &errorpb.ServerIsBusy{Reason: "too many pending incremental scans"}}
	}
	if c.regions.Contact(request.RegionId, f.service.ID).PeerOn(f.service.ID) == nil {
		return &cdcpb.Error{RegionNotFound: &errorpb.RegionNotFound{RegionId: request.RegionId}}
	}
	if f.subscriptions[f.keyOf(subscriptionID{request.RequestId, request.RegionId})] != nil {
		return &cdcpb.Error{DuplicateRequest: &cdcpb.DuplicateRequest{RegionId: request.RegionId}}
	}
	return nil
}

// keyOf gives what makes a subscription a duplicate. Old stores allow one for each region.
func (f *feed) keyOf(id subscriptionID) subscriptionID {
	if f.service.hub.onePerRegion {
		id.requestID = 0
	}
	return id
}

// deregister takes region 0 for all regions. As in TiKV, each gets a last region_not_found.
func (f *feed) deregister(id subscriptionID) {
	for _, sub := range f.subscriptions {
		if sub.requestID == id.requestID && matches(id.regionID, sub.regionID) {
			sub.fail(&cdcpb.Error{RegionNotFound: &errorpb.RegionNotFound{RegionId: sub.regionID}})
		}
	}
}

func (f *feed) isMultiplexed() bool {
	return slices.Contains(strings.Split(f.Features, ","), "stream-multiplexing")
}

// isBefore compares a version with a release. One that cannot be parsed counts as 0.0.0.
func isBefore(version string, major, minor, patch int) bool {
	parts := make([]int, 3)
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &parts[0], &parts[1], &parts[2]); err != nil {
		return true
	}
	return slices.Compare(parts, []int{major, minor, patch}) < 0
}
