package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
)

// A real store may split a busy region or lose its lead, so a caller retries as the Rust client does.
const (
	regionRetries    = 10
	regionRetryPause = 100 * time.Millisecond
)

func startRawGets(ctx context.Context, seat realSeat) (realClient, error) {
	router := &rawRouter{}
	w := workload{callers: 64, connections: unaryConnections, prepare: router.findLeader}
	w.newCaller = func(_ *session, caller int) (operation, error) {
		c := &rawCaller{router: router, key: cluster.Key(caller%realRegions, fmt.Sprint("unary-", caller)), slot: caller}
		if seat.addsData {
			return c.get, c.put()
		}
		return c.get, nil
	}
	session, err := openSession(ctx, w, seat.entrance, seat.options.connections)
	if err != nil {
		return realClient{}, err
	}
	seat.onClose(session.close)
	return realClient{load: session.saturate}, nil
}

// rawRouter asks a real PD where a key is.
type rawRouter struct {
	mu      sync.Mutex // For the session's connections.
	session *session
	pd      pdpb.PDClient
	header  *pdpb.RequestHeader
}

func (r *rawRouter) findLeader(s *session) error {
	seed, err := s.pd()
	if err != nil {
		return err
	}
	members, err := seed.GetMembers(s.ctx, &pdpb.GetMembersRequest{})
	if err != nil {
		return err
	}
	urls := members.GetLeader().GetClientUrls()
	if len(urls) == 0 {
		return fmt.Errorf("PD names no leader: %v", members)
	}
	conn, err := s.dial(strings.TrimPrefix(urls[0], "http://"), 0)
	r.session, r.pd, r.header = s, pdpb.NewPDClient(conn), &pdpb.RequestHeader{ClusterId: members.Header.GetClusterId()}
	return err
}

func (r *rawRouter) route(key []byte, slot int) (tikvpb.TikvClient, *kvrpcpb.Context, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, cancel := context.WithTimeout(r.session.ctx, patience)
	defer cancel()
	found, err := r.pd.GetRegion(ctx, &pdpb.GetRegionRequest{Header: r.header, RegionKey: key})
	if err != nil {
		return nil, nil, err
	}
	store, err := r.pd.GetStore(ctx, &pdpb.GetStoreRequest{Header: r.header, StoreId: found.GetLeader().GetStoreId()})
	if err != nil {
		return nil, nil, err
	}
	if found.Region == nil || store.Store == nil {
		return nil, nil, fmt.Errorf("PD names no leader for %q: %v", key, found)
	}
	conn, err := r.session.dial(store.Store.Address, slot%r.session.connections)
	return tikvpb.NewTikvClient(conn), unaryContext(&pdpb.Region{Region: found.Region, Leader: found.Leader}), err
}

// A rawCaller has one key.
type rawCaller struct {
	router *rawRouter
	key    []byte
	slot   int

	store  tikvpb.TikvClient // Nil until the key is routed.
	region *kvrpcpb.Context
}

func (c *rawCaller) put() error {
	return c.retry(patience, func(ctx context.Context) (*errorpb.Error, error) {
		response, err := c.store.RawPut(ctx, &kvrpcpb.RawPutRequest{Context: c.region, Key: c.key, Value: zeros[:rowBytes]}, asUnaryClient)
		if response.GetError() != "" {
			err = errors.New(response.Error)
		}
		return response.GetRegionError(), err
	})
}

func (c *rawCaller) get() error {
	return c.retry(unaryTimeout, func(ctx context.Context) (*errorpb.Error, error) {
		response, err := c.store.RawGet(ctx, &kvrpcpb.RawGetRequest{Context: c.region, Key: c.key}, asUnaryClient)
		if err == nil && response.RegionError == nil {
			err = checkRead(response, rowBytes)
		}
		return response.GetRegionError(), err
	})
}

func (c *rawCaller) retry(timeout time.Duration, call func(context.Context) (*errorpb.Error, error)) (err error) {
	for retries := 0; ; retries++ {
		if c.store == nil {
			if c.store, c.region, err = c.router.route(c.key, c.slot); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithTimeout(c.router.session.ctx, timeout)
		refusal, err := call(ctx)
		cancel()
		if refusal == nil {
			return err
		}
		if c.store = nil; retries == regionRetries || wait.Sleep(c.router.session.ctx, regionRetryPause) != nil {
			return fmt.Errorf("%q is refused: %v", c.key, refusal)
		}
	}
}
