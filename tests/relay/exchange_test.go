package relay

import (
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/stub"
)

// An exchange is a request and the response that the backend gives to it, as bytes.
type exchange struct {
	method            string
	request, response []byte
}

// requireIntact makes the exchange, and expects both messages to arrive exactly as they were sent.
func (r *rig) requireIntact(t *testing.T, e exchange, options ...grpc.CallOption) {
	t.Helper()
	arrived := make(chan []byte, 1)
	r.handle(e.method, func(stream grpc.ServerStream) error {
		return forEachMessage(stream, func(request []byte) error {
			arrived <- request
			return stream.SendMsg(e.response)
		})
	})
	stream := open(testContext(t), t, dial(t, r.address), e.method, options...)
	require.NoError(t, stream.SendMsg(e.request))
	if e.method != batchMethod {
		require.NoError(t, stream.CloseSend())
	}
	requireMessage(t, stream, e.response)
	requireSameBytes(t, e.request, await(t, arrived, "the request"))
	requireCleanEnd(t, stream)
}

func rawGetExchange(value []byte) exchange {
	return exchange{rawGetMethod, marshal(rawGet()), marshal(&kvrpcpb.RawGetResponse{Value: value})}
}

func rawPutExchange(value []byte) exchange {
	return exchange{rawPutMethod, marshal(rawPut(value)), marshal(&kvrpcpb.RawPutResponse{})}
}

// batchExchange writes and reads the value in one batch, so that it travels both ways.
func batchExchange(value []byte) exchange {
	ids := []uint64{1, 2}
	return exchange{
		batchMethod,
		marshal(&tikvpb.BatchCommandsRequest{RequestIds: ids, Requests: []*tikvpb.BatchCommandsRequest_Request{
			{Cmd: &tikvpb.BatchCommandsRequest_Request_RawPut{RawPut: rawPut(value)}},
			{Cmd: &tikvpb.BatchCommandsRequest_Request_RawGet{RawGet: rawGet()}},
		}}),
		marshal(&tikvpb.BatchCommandsResponse{RequestIds: ids, Responses: []*tikvpb.BatchCommandsResponse_Response{
			{Cmd: &tikvpb.BatchCommandsResponse_Response_RawPut{RawPut: &kvrpcpb.RawPutResponse{}}},
			{Cmd: &tikvpb.BatchCommandsResponse_Response_RawGet{RawGet: &kvrpcpb.RawGetResponse{Value: value}}},
		}}),
	}
}

// batchedRead is a batch of one RawGet with the given key.
func batchedRead(id uint64, key []byte) []byte {
	return marshal(&tikvpb.BatchCommandsRequest{RequestIds: []uint64{id}, Requests: []*tikvpb.BatchCommandsRequest_Request{
		{Cmd: &tikvpb.BatchCommandsRequest_Request_RawGet{RawGet: &kvrpcpb.RawGetRequest{Context: stub.LeaderContext(), Key: key}}},
	}})
}

// batchedValue answers a batchedRead.
func batchedValue(id uint64, value []byte) []byte {
	return marshal(&tikvpb.BatchCommandsResponse{RequestIds: []uint64{id}, Responses: []*tikvpb.BatchCommandsResponse_Response{
		{Cmd: &tikvpb.BatchCommandsResponse_Response_RawGet{RawGet: &kvrpcpb.RawGetResponse{Value: value}}},
	}})
}

// answerKeysAsValues serves BatchCommands streams made of batchedRead.
func answerKeysAsValues(stream grpc.ServerStream) error {
	return forEachMessage(stream, func(message []byte) error {
		var batch tikvpb.BatchCommandsRequest
		if err := batch.Unmarshal(message); err != nil {
			return err
		}
		for i := range min(len(batch.Requests), len(batch.RequestIds)) {
			if err := stream.SendMsg(batchedValue(batch.RequestIds[i], batch.Requests[i].GetRawGet().GetKey())); err != nil {
				return err
			}
		}
		return nil
	})
}

// requireBatchedRead makes one round trip on a stream served by answerKeysAsValues.
func requireBatchedRead(t *testing.T, stream grpc.ClientStream, id uint64) {
	t.Helper()
	require.NoError(t, stream.SendMsg(batchedRead(id, []byte("key"))))
	requireMessage(t, stream, batchedValue(id, []byte("key")))
}

func rawGet() *kvrpcpb.RawGetRequest {
	return &kvrpcpb.RawGetRequest{Context: stub.LeaderContext(), Key: []byte("key")}
}

func rawPut(value []byte) *kvrpcpb.RawPutRequest {
	return &kvrpcpb.RawPutRequest{Context: stub.LeaderContext(), Key: []byte("key"), Value: value}
}

func marshal(message interface{ Marshal() ([]byte, error) }) []byte {
	data, err := message.Marshal()
	if err != nil {
		panic(err)
	}
	return data
}
