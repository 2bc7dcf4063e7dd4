package main

import (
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

// An operation sends one message, waits for its answer and checks it.
type operation func() error

// A callerFactory prepares one caller, whose calls last until ctx ends.
type callerFactory func(ctx context.Context, conn *grpc.ClientConn) (operation, error)

// A workload is one case: callers that each repeat an operation without a pause.
type workload struct {
	name      string
	summary   string
	callers   int
	newCaller callerFactory
}

func (w workload) String() string { return w.name }

var workloads = []workload{
	{"unary-1", "1 caller, KvGet of 100 B", 1, unaryGets(100)},
	{"unary-64", "64 callers, KvGet of 100 B", 64, unaryGets(100)},
	{"stream-1", "1 caller, BatchCommands with a Get of 100 B", 1, batches(100, get)},
	{"stream-16", "16 callers, BatchCommands with a RawPut and a RawGet of 2 KiB", 16,
		batches(2<<10, rawPut, rawGet)},
	{"stream-large", "4 callers, BatchCommands with a RawPut and a RawGet of 256 KiB", 4,
		batches(256<<10, rawPut, rawGet)},
}

// readTimeout is client-go's. It puts a grpc-timeout header on every unary call.
const readTimeout = 30 * time.Second

func unaryGets(valueSize int) callerFactory {
	return func(ctx context.Context, conn *grpc.ClientConn) (operation, error) {
		client, request := tikvpb.NewTikvClient(conn), get(valueSize).GetGet()
		return func() error {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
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
	return func(ctx context.Context, conn *grpc.ClientConn) (operation, error) {
		stream, err := tikvpb.NewTikvClient(conn).BatchCommands(ctx)
		if err != nil {
			return nil, err
		}
		batch := &tikvpb.BatchCommandsRequest{RequestIds: make([]uint64, len(commands))}
		for _, command := range commands {
			batch.Requests = append(batch.Requests, command(valueSize))
		}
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

// A key spells the size of its value, so the backend needs no storage.
const keyPrefix = "benchmark/key/of/a/value/of/size/"

var zeros = make([]byte, 1<<20)

func keyOf(valueSize int) []byte {
	return binary.BigEndian.AppendUint32([]byte(keyPrefix), uint32(valueSize))
}

// valueOf returns nil for a key that keyOf did not make, such as that of the sidecar's probe.
func valueOf(key []byte) []byte {
	if len(key) != len(keyPrefix)+4 {
		return nil
	}
	return zeros[:min(len(zeros), int(binary.BigEndian.Uint32(key[len(keyPrefix):])))]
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
