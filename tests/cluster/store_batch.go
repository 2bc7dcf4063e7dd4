package cluster

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
)

const (
	maxRepliesPerMessage   = 128
	healthFeedbackInterval = time.Second
)

type batchReply struct {
	id       uint64
	response *tikvpb.BatchCommandsResponse_Response
}

// BatchCommands serves each request of the stream on its own, so replies come in any order and
// grouping.
func (t *tikvService) BatchCommands(stream tikvpb.Tikv_BatchCommandsServer) error {
	target, from, err := t.route(stream.Context())
	if err != nil {
		return err
	}
	ctx, cancel := target.whileAlive(stream.Context())
	defer cancel()
	replies := make(chan batchReply, maxRepliesPerMessage)
	var receiveErr error
	go func() {
		defer close(replies)
		receiveErr = target.serveBatches(ctx, from, stream, replies)
	}()

	var lastFeedback time.Time
	for {
		select {
		case <-ctx.Done():
			return errAbandoned
		case first, open := <-replies:
			if !open {
				return receiveErr
			}
			message := gatherReplies(first, replies)
			if time.Since(lastFeedback) >= healthFeedbackInterval || slices.ContainsFunc(message.Responses, asksForFeedback) {
				message.HealthFeedback, lastFeedback = target.healthFeedback(), time.Now()
			}
			if err := stream.Send(message); err != nil {
				return err
			}
		}
	}
}

// serveBatches returns when the caller has stopped sending and every request has ended.
func (p *storeProcess) serveBatches(ctx context.Context, from caller, stream tikvpb.Tikv_BatchCommandsServer, replies chan<- batchReply) error {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		batch, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i := range min(len(batch.Requests), len(batch.RequestIds)) {
			running.Go(func() {
				growStack(0)
				response, err := p.serve(from, unwrapFromBatch(batch.Requests[i]))
				if err != nil {
					return
				}
				select {
				case replies <- batchReply{batch.RequestIds[i], wrapForBatch(response)}:
				case <-ctx.Done():
				}
			})
		}
	}
}

// growStack has a new goroutine's stack copied once, while it is shallow. Growing it step by step
// took a quarter of a busy cluster's time.
//
//go:noinline
func growStack(index int) byte {
	var room [10 << 10]byte
	return room[index]
}

// gatherReplies packs the replies that are ready, last first, so that a relay which relies on
// their order fails even on an idle store.
func gatherReplies(first batchReply, more <-chan batchReply) *tikvpb.BatchCommandsResponse {
	ready := []batchReply{first}
	for len(more) > 0 && len(ready) < maxRepliesPerMessage {
		ready = append(ready, <-more)
	}
	message := &tikvpb.BatchCommandsResponse{}
	for _, reply := range slices.Backward(ready) {
		message.RequestIds = append(message.RequestIds, reply.id)
		message.Responses = append(message.Responses, reply.response)
	}
	return message
}

func asksForFeedback(response *tikvpb.BatchCommandsResponse_Response) bool {
	return response.GetGetHealthFeedback() != nil
}

func (p *storeProcess) healthFeedback() *kvrpcpb.HealthFeedback {
	return &kvrpcpb.HealthFeedback{StoreId: p.ID, FeedbackSeqNo: uint64(time.Now().UnixMicro()), SlowScore: p.slowScore.Load()}
}
