package main

import (
	"context"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// store answers at once and keeps nothing.
type store struct{ tikvpb.UnimplementedTikvServer }

func (*store) KvGet(_ context.Context, request *kvrpcpb.GetRequest) (*kvrpcpb.GetResponse, error) {
	return answerGet(request), nil
}

func (*store) RawGet(_ context.Context, request *kvrpcpb.RawGetRequest) (*kvrpcpb.RawGetResponse, error) {
	return answerRawGet(request), nil
}

func (*store) BatchCommands(stream tikvpb.Tikv_BatchCommandsServer) error {
	return answerEach(stream.Recv, stream.Send, answerBatch)
}

// answerBatch gives each request a goroutine, as gRPC gives each unary call. TiKV too hands a request
// to a pool however it came, so a batch must save nothing but its transport.
func answerBatch(batch *tikvpb.BatchCommandsRequest) (*tikvpb.BatchCommandsResponse, error) {
	responses := make([]*tikvpb.BatchCommandsResponse_Response, len(batch.Requests))
	var pool errgroup.Group
	for i, request := range batch.Requests {
		pool.Go(func() (err error) {
			responses[i], err = answerBatched(request)
			return err
		})
	}
	return &tikvpb.BatchCommandsResponse{RequestIds: batch.RequestIds, Responses: responses}, pool.Wait()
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
	case request.GetBatchGet() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_BatchGet{BatchGet: answerBatchGet(request.GetBatchGet())}
	case request.GetPrewrite() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_Prewrite{Prewrite: &kvrpcpb.PrewriteResponse{}}
	case request.GetCommit() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_Commit{Commit: &kvrpcpb.CommitResponse{}}
	case request.GetGetHealthFeedback() != nil:
		response.Cmd = &tikvpb.BatchCommandsResponse_Response_GetHealthFeedback{GetHealthFeedback: &kvrpcpb.GetHealthFeedbackResponse{}}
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

func answerBatchGet(request *kvrpcpb.BatchGetRequest) *kvrpcpb.BatchGetResponse {
	response := &kvrpcpb.BatchGetResponse{}
	for _, key := range request.Keys {
		response.Pairs = append(response.Pairs, &kvrpcpb.KvPair{Key: key, Value: valueOf(key)})
	}
	return response
}
