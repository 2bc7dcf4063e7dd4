package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/stub"
)

// readTimeout is client-go's. It puts a grpc-timeout header on every unary call.
const readTimeout = 30 * time.Second

// unaryGets deals the callers out among the stores.
func unaryGets(valueSize int) callerFactory {
	return func(s *session, caller int) (operation, error) {
		store := caller % s.layout.Stores
		conn, err := s.dial(s.stores[store], caller%s.connections)
		if err != nil {
			return nil, err
		}
		client, request := tikvpb.NewTikvClient(conn), get(valueSize).GetGet()
		s.layout.aim(request.Context, s.layout.ledBy(store, 0))
		return func() error {
			ctx, cancel := context.WithTimeout(s.ctx, readTimeout)
			defer cancel()
			response, err := client.KvGet(ctx, request)
			if err != nil {
				return err
			}
			return checkRead(response, valueSize)
		}, nil
	}
}

// batches gives each caller a stream of its own, on which every message holds the same commands.
func batches(valueSize int, commands ...func(valueSize int) *batchedRequest) callerFactory {
	return func(s *session, caller int) (operation, error) {
		conn, err := s.dial(s.stores[0], caller%s.connections)
		if err != nil {
			return nil, err
		}
		var requests []*batchedRequest
		for _, command := range commands {
			requests = append(requests, command(valueSize))
		}
		return openBatchStream(s.ctx, conn, valueSize, requests...)
	}
}

// openBatchStream returns an operation that sends the requests, as they then are, on a new stream.
func openBatchStream(ctx context.Context, conn *grpc.ClientConn, valueSize int, requests ...*batchedRequest) (operation, error) {
	stream, err := tikvpb.NewTikvClient(conn).BatchCommands(ctx)
	if err != nil {
		return nil, err
	}
	batch := &tikvpb.BatchCommandsRequest{Requests: requests, RequestIds: make([]uint64, len(requests))}
	var lastID uint64
	return func() error {
		for i := range batch.RequestIds {
			lastID++
			batch.RequestIds[i] = lastID
		}
		// A failed Send says only EOF; Recv then tells why.
		_ = stream.Send(batch)
		answer, err := stream.Recv()
		if err != nil {
			return err
		}
		return checkBatch(answer, batch.RequestIds, valueSize)
	}, nil
}

type batchedRequest = tikvpb.BatchCommandsRequest_Request

func get(valueSize int) *batchedRequest {
	const timestamp = 460_000_000_000_000_000 // As wide on the wire as a real one.
	return &batchedRequest{Cmd: &tikvpb.BatchCommandsRequest_Request_Get{
		Get: &kvrpcpb.GetRequest{Context: stub.LeaderContext(), Key: keyOf(valueSize), Version: timestamp},
	}}
}

func rawGet(valueSize int) *batchedRequest {
	return &batchedRequest{Cmd: &tikvpb.BatchCommandsRequest_Request_RawGet{
		RawGet: &kvrpcpb.RawGetRequest{Context: stub.LeaderContext(), Key: keyOf(valueSize)},
	}}
}

func rawPut(valueSize int) *batchedRequest {
	key := keyOf(valueSize)
	return &batchedRequest{Cmd: &tikvpb.BatchCommandsRequest_Request_RawPut{
		RawPut: &kvrpcpb.RawPutRequest{Context: stub.LeaderContext(), Key: key, Value: valueOf(key)},
	}}
}

// A key ends in the size of its value, so the backend needs no storage.
const sizeMark = "benchmark/key/of/a/value/of/size/"

var zeros = make([]byte, 1<<20)

func keyOf(valueSize int) []byte {
	return binary.BigEndian.AppendUint32([]byte(sizeMark), uint32(valueSize))
}

// valueOf returns nil for a key that does not end in one of keyOf, such as the sidecar's probe.
func valueOf(key []byte) []byte {
	sizeAt := max(0, len(key)-4)
	if !bytes.HasSuffix(key[:sizeAt], []byte(sizeMark)) {
		return nil
	}
	return zeros[:min(len(zeros), int(binary.BigEndian.Uint32(key[sizeAt:])))]
}

type readResponse interface {
	GetRegionError() *errorpb.Error
	GetValue() []byte
}

// Answers are checked so that no proxy can look cheap by not doing the work.
func checkRead(response readResponse, valueSize int) error {
	if size := len(response.GetValue()); size != valueSize {
		return fmt.Errorf("read %d bytes, not %d (region error: %v)", size, valueSize, response.GetRegionError())
	}
	return nil
}

func checkBatch(answer *tikvpb.BatchCommandsResponse, ids []uint64, valueSize int) error {
	if !slices.Equal(answer.RequestIds, ids) || len(answer.Responses) != len(ids) {
		return fmt.Errorf("got %d answers with the ids %v to the requests %v",
			len(answer.Responses), answer.RequestIds, ids)
	}
	for _, response := range answer.Responses {
		var err error
		switch {
		case response.GetGet() != nil:
			err = checkRead(response.GetGet(), valueSize)
		case response.GetRawGet() != nil:
			err = checkRead(response.GetRawGet(), valueSize)
		case response.GetRawPut() == nil || response.GetRawPut().RegionError != nil:
			err = fmt.Errorf("unexpected answer %q", response)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
