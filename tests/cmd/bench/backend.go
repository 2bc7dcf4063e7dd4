package main

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/stub"
)

// backendCommand is the first argument with which this program runs itself as the backend. A
// process of its own keeps the callers and the store from sharing a scheduler and a heap.
const backendCommand = "serve-backend"

// TiKV's defaults for grpc-stream-initial-window-size and grpc-concurrent-stream. The peers are
// given the same.
const (
	streamWindowBytes = 2 << 20
	maxStreams        = 1024
)

// connectionWindowBytes is wide enough never to be what a stream waits for.
const connectionWindowBytes = 128 << 20

func startBackend(s site) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startServer(exec.Command(self, backendCommand, s.PDAddress, s.StoreAddress), s.StoreAddress)
}

// serveBackend runs a PD and a store until the process is ended.
func serveBackend(arguments []string) error {
	if len(arguments) != 2 {
		return errors.New("usage: " + backendCommand + " PD_ADDRESS STORE_ADDRESS")
	}
	pdAddress, storeAddress := arguments[0], arguments[1]
	collectGarbageRarely()

	pdListener, err := net.Listen("tcp", pdAddress)
	if err != nil {
		return err
	}
	defer stub.NewPD(pdAddress, storeAddress).Serve(pdListener)()

	storeListener, err := net.Listen("tcp", storeAddress)
	if err != nil {
		return err
	}
	server := grpc.NewServer(
		grpc.ForceServerCodec(stub.Codec{}),
		grpc.InitialWindowSize(streamWindowBytes),
		grpc.InitialConnWindowSize(connectionWindowBytes),
		grpc.MaxConcurrentStreams(maxStreams),
	)
	tikvpb.RegisterTikvServer(server, &store{})
	return server.Serve(storeListener)
}

// With its tiny live heap, Go would otherwise collect so often that it set the latency tail.
func collectGarbageRarely() {
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
}

// store answers at once and keeps nothing.
type store struct{ tikvpb.UnimplementedTikvServer }

func (*store) KvGet(_ context.Context, request *kvrpcpb.GetRequest) (*kvrpcpb.GetResponse, error) {
	return answerGet(request), nil
}

func (*store) RawGet(_ context.Context, request *kvrpcpb.RawGetRequest) (*kvrpcpb.RawGetResponse, error) {
	return answerRawGet(request), nil
}

func (*store) BatchCommands(stream tikvpb.Tikv_BatchCommandsServer) error {
	for {
		batch, err := stream.Recv()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		answer := &tikvpb.BatchCommandsResponse{RequestIds: batch.RequestIds}
		for _, request := range batch.Requests {
			response, err := answerBatched(request)
			if err != nil {
				return err
			}
			answer.Responses = append(answer.Responses, response)
		}
		if err := stream.Send(answer); err != nil {
			return err
		}
	}
}

func answerBatched(request *batchedRequest) (*tikvpb.BatchCommandsResponse_Response, error) {
	response := &tikvpb.BatchCommandsResponse_Response{}
	switch {
	case request.GetGet() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_Get{Get: answerGet(request.GetGet())}
	case request.GetRawGet() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_RawGet{RawGet: answerRawGet(request.GetRawGet())}
	case request.GetRawPut() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_RawPut{RawPut: &kvrpcpb.RawPutResponse{}}
	default:
		return nil, status.Errorf(codes.Unimplemented, "the benchmark's store does not serve %T", request.Cmd)
	}
	return response, nil
}

func answerGet(request *kvrpcpb.GetRequest) *kvrpcpb.GetResponse {
	value := valueOf(request.Key)
	return &kvrpcpb.GetResponse{Value: value, NotFound: value == nil}
}

func answerRawGet(request *kvrpcpb.RawGetRequest) *kvrpcpb.RawGetResponse {
	value := valueOf(request.Key)
	return &kvrpcpb.RawGetResponse{Value: value, NotFound: value == nil}
}
