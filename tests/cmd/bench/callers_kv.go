package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/stub"
)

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
	var awaited []uint64
	return func() error {
		for i := range batch.RequestIds {
			lastID++
			batch.RequestIds[i] = lastID
		}
		// A failed Send says only EOF; Recv then tells why.
		_ = stream.Send(batch)
		// TiKV answers in any order and grouping, so a proxy may too.
		for awaited = append(awaited, batch.RequestIds...); len(awaited) > 0; {
			answer, err := stream.Recv()
			if err != nil {
				return err
			}
			if awaited, err = checkBatch(answer, awaited, valueSize); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

type batchedRequest = tikvpb.BatchCommandsRequest_Request

// readTimestamp is as wide on the wire as a real one.
const readTimestamp = 460_000_000_000_000_000

func get(valueSize int) *batchedRequest {
	return &batchedRequest{Cmd: &tikvpb.BatchCommandsRequest_Request_Get{
		Get: &kvrpcpb.GetRequest{Context: stub.LeaderContext(), Key: keyOf(valueSize), Version: readTimestamp},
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

// checkBatch returns the ids that are still awaited.
func checkBatch(answer *tikvpb.BatchCommandsResponse, awaited []uint64, valueSize int) (_ []uint64, err error) {
	if len(answer.Responses) != len(answer.RequestIds) {
		return nil, fmt.Errorf("got %d answers with the ids %v", len(answer.Responses), answer.RequestIds)
	}
	for i, response := range answer.Responses {
		at := slices.Index(awaited, answer.RequestIds[i])
		switch {
		case at < 0:
			err = fmt.Errorf("got an answer to %d, while awaiting %v", answer.RequestIds[i], awaited)
		case response.GetGet() != nil:
			err = checkRead(response.GetGet(), valueSize)
		case response.GetRawGet() != nil:
			err = checkRead(response.GetRawGet(), valueSize)
		case response.GetRawPut() == nil || response.GetRawPut().RegionError != nil:
			err = fmt.Errorf("unexpected answer %q", response)
		}
		if err != nil {
			return nil, err
		}
		awaited = slices.Delete(awaited, at, at+1)
	}
	return awaited, nil
}
