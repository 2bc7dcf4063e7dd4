package main

import (
	"context"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // So that calls accept it, as the Rust and Java clients' do.

	"tikv-sidecar/tests/stub"
)

// The unary callers stand for the Rust, Python and Java clients. Those keep one connection to a store,
// and send a deadline but no metadata of their own.
const (
	unaryConnections = 1
	unaryTimeout     = 2 * time.Second // Rust's and Python's.
)

// unnamedCodec makes the content type theirs: application/grpc, without a subtype.
type unnamedCodec struct{ stub.Codec }

func (unnamedCodec) Name() string { return "" }

var asUnaryClient = grpc.ForceCodec(unnamedCodec{})

// unaryContext lacks what only client-go adds, such as a limit on the time of execution.
func unaryContext(region *pdpb.Region) *kvrpcpb.Context {
	return &kvrpcpb.Context{RegionId: region.Region.Id, RegionEpoch: region.Region.RegionEpoch, Peer: region.Leader}
}

func unaryReads(callers int) workload {
	return workload{layout: oneRegion, callers: callers, connections: unaryConnections, newCaller: unaryGets}
}

// unaryGets deals the callers out among the stores.
func unaryGets(s *session, caller int) (operation, error) {
	store := caller % s.layout.Stores
	conn, err := s.dial(s.stores[store], caller%s.connections)
	if err != nil {
		return nil, err
	}
	client := tikvpb.NewTikvClient(conn)
	request := &kvrpcpb.GetRequest{
		Context: unaryContext(s.layout.region(s.layout.ledBy(store, 0))), Key: keyOf(rowBytes), Version: readTimestamp,
	}
	return func() error {
		ctx, cancel := context.WithTimeout(s.ctx, unaryTimeout)
		defer cancel()
		response, err := client.KvGet(ctx, request, asUnaryClient)
		if err != nil {
			return err
		}
		return checkRead(response, rowBytes)
	}, nil
}
