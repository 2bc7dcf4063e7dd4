// Package cdc holds two models of TiCDC's change-feed client, which is not a library. They run on
// client-go's real region cache and upstream's stubs, retry and pace themselves as TiCDC does, and
// check what they receive. docs/contributors/testing.md says what they leave out.
package cdc

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/kv"
	"github.com/tikv/client-go/v2/tikv"
	pd "github.com/tikv/pd/client"

	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
)

// Model is the TiCDC release that a client imitates, and the version that it reports.
type Model string

const (
	// Legacy opens streams inline, and paces itself with a router and an error limiter.
	Legacy Model = "5.2.1"
	// Current multiplexes, fails a dead store's regions together, and has no router.
	Current Model = "8.5.0"
)

const (
	cacheBackoffMS = 20_000
	pollInterval   = 5 * time.Millisecond
)

// Client follows one table, which is the whole key space.
type Client struct {
	ledger

	model      Model
	ctx        context.Context
	cancel     context.CancelFunc
	tasks      sync.WaitGroup
	pd         pd.Client
	cache      *tikv.RegionCache
	failures   *queue[func()]
	unrouted   *queue[*span]
	unloaded   *queue[*span]
	pageLength int
	started    atomic.Bool
}

// Start subscribes to the commits after a timestamp, and returns once every region has resolved
// past it. Until then a Legacy client skips its router, which takes 10 minutes for 100,000 regions.
func Start(ctx context.Context, model Model, pdAddrs []string, startTS uint64) (*Client, error) {
	pdClient, err := clients.NewPD(pdAddrs)
	if err != nil {
		return nil, err
	}
	c := &Client{
		model: model, pd: pdClient, cache: tikv.NewRegionCache(pdClient),
		failures: newQueue[func()](), unrouted: newQueue[*span](), unloaded: newQueue[*span](),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	var send func(attempt)
	if model == Legacy {
		send, c.pageLength = startLegacySender(c).router.add, 20
	} else {
		send, c.pageLength = newCurrentSender(c).send, 1024
	}
	c.tasks.Go(func() { c.failures.each(c.ctx, func(handle func()) { handle() }) })
	c.tasks.Go(func() { c.unrouted.each(c.ctx, func(s *span) { c.route(s, send) }) })
	c.tasks.Go(c.loadRanges)
	c.unloaded.push(c.newSpan(nil, nil, startTS))
	if err := c.WaitResolved(ctx, startTS); err != nil {
		c.Close()
		return nil, err
	}
	c.started.Store(true)
	return c, nil
}

// Close ends the client's streams and connections.
func (c *Client) Close() {
	c.cancel()
	c.tasks.Wait()
	c.cache.Close()
	c.pd.Close()
}

// ExpireRegionCache does to every entry what ten minutes without a retry would.
func (c *Client) ExpireRegionCache() {
	for _, s := range c.allSpans() {
		if region := s.region.Load(); region != nil {
			c.cache.InvalidateCachedRegion(*region)
		}
	}
}

// attempt is a span on its way to one store, whose address is fixed from here on.
type attempt struct {
	*span
	route *tikv.RPCContext
}

func (c *Client) route(s *span, send func(attempt)) {
	route, _ := c.cache.GetTiKVRPCContext(c.backoffer(), *s.region.Load(), kv.ReplicaReadLeader, 0)
	if route == nil {
		c.failures.push(func() { c.unloaded.push(s) })
		return
	}
	send(attempt{s, route})
}

func (c *Client) registration(a attempt, requestID uint64) *cdcpb.ChangeDataRequest {
	return &cdcpb.ChangeDataRequest{
		Header:   &cdcpb.Header{ClusterId: c.pd.GetClusterID(c.ctx), TicdcVersion: string(c.model)},
		RegionId: a.route.Meta.Id, RegionEpoch: a.route.Meta.RegionEpoch, RequestId: requestID,
		StartKey: a.start, EndKey: a.end, CheckpointTs: a.resolvedTS.Load(), ExtraOp: kvrpcpb.ExtraOp_ReadOldValue,
	}
}

// retry tells the region cache nothing, and so usually leads to the same store.
func (c *Client) retry(a attempt) { c.failures.push(func() { c.unrouted.push(a.span) }) }

// blameStore moves the region to its next peer, and voids all that are cached as led by the store.
func (c *Client) blameStore(a attempt, cause error) {
	c.failures.push(func() {
		c.cache.OnSendFail(c.backoffer(), a.route, false, cause)
		c.unrouted.push(a.span)
	})
}

func (c *Client) onRegionError(a attempt, reason *cdcpb.Error) {
	c.count(func(n *Counts) { n.RegionErrors++ })
	c.failures.push(func() {
		switch {
		case reason.NotLeader != nil:
			c.cache.UpdateLeader(a.route.Region, reason.NotLeader.Leader, a.route.AccessIdx)
			c.unrouted.push(a.span)
		case reason.EpochNotMatch != nil || reason.RegionNotFound != nil:
			c.unloaded.push(a.span)
		case reason.DuplicateRequest != nil || reason.Compatibility != nil || reason.ClusterIdMismatch != nil:
			c.violate("region %d got the fatal error %v", a.route.Meta.Id, reason)
		default:
			c.unrouted.push(a.span)
		}
	})
}

func (c *Client) loadRanges() {
	slots := make(chan struct{}, 1024)
	c.unloaded.each(c.ctx, func(s *span) {
		slots <- struct{}{}
		c.tasks.Go(func() {
			c.divide(s)
			<-slots
		})
	})
}

// divide asks PD for the regions in a span, and cuts it at their boundaries.
func (c *Client) divide(rest *span) {
	for c.ctx.Err() == nil {
		regions, err := c.cache.BatchLoadRegionsWithKeyRange(c.backoffer(), rest.start, rest.end, c.pageLength)
		if err != nil || !regions[0].Contains(rest.start) {
			c.pause(100 * time.Millisecond)
			continue
		}
		for _, region := range regions {
			if !region.Contains(rest.start) {
				break
			}
			s, id, end := rest, region.VerID(), region.EndKey()
			isLast := len(end) == 0 || (len(s.end) > 0 && bytes.Compare(end, s.end) >= 0)
			if !isLast {
				rest = c.newSpan(end, s.end, s.resolvedTS.Load())
				s.end = end
			}
			s.region.Store(&id)
			c.unrouted.push(s)
			if isLast {
				return
			}
		}
	}
}

func (c *Client) backoffer() *tikv.Backoffer { return tikv.NewBackoffer(c.ctx, cacheBackoffMS) }

func (c *Client) pause(duration time.Duration) { wait.Sleep(c.ctx, duration) }
