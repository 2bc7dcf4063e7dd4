package wire

import (
	"context"
	"fmt"

	"github.com/pingcap/kvproto/pkg/tikvpb"
	"github.com/tikv/client-go/v2/tikvrpc"
)

// Stream is one BatchCommands call. Send and Recv may each be used by one goroutine.
type Stream struct {
	call   tikvpb.Tikv_BatchCommandsClient
	unread []Reply
}

// Reply is the answer to one request of a Stream.
type Reply struct {
	ID       uint64
	Response *tikvrpc.Response
	Failure  error // Set if the answer holds no command.
}

// OpenStream starts a call that lasts as long as the context.
func (c *Client) OpenStream(ctx context.Context, addr string) (*Stream, error) {
	call, err := tikvpb.NewTikvClient(c.Conn(addr)).BatchCommands(ctx)
	if err != nil {
		return nil, err
	}
	return &Stream{call: call}, nil
}

// Send sends one request. A failure shows its cause in Recv.
func (s *Stream) Send(id uint64, request *tikvrpc.Request) {
	tikvrpc.AttachContext(request, request.Context)
	s.call.Send(&tikvpb.BatchCommandsRequest{
		Requests: []*tikvpb.BatchCommandsRequest_Request{request.ToBatchCommandsRequest()}, RequestIds: []uint64{id},
	})
}

// Recv returns the next reply, or the error that ended the call.
func (s *Stream) Recv() (Reply, error) {
	for len(s.unread) == 0 { // Health feedback may travel alone.
		message, err := s.call.Recv()
		if err != nil {
			return Reply{}, err
		}
		if len(message.RequestIds) != len(message.Responses) {
			panic(fmt.Sprintf("ids and responses do not pair up in %v", message))
		}
		for i, id := range message.RequestIds {
			response, failure := tikvrpc.FromBatchCommandsResponse(message.Responses[i])
			s.unread = append(s.unread, Reply{id, response, failure})
		}
	}
	reply := s.unread[0]
	s.unread = s.unread[1:]
	return reply, nil
}
