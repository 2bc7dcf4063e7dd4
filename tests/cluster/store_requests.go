package cluster

import (
	"context"
	"reflect"
	"time"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/harness/wait"
)

// errAbandoned ends a request that gets no reply, because its store or its connection is gone.
var errAbandoned = status.Error(codes.Unavailable, "connection closed")

// serve takes one request, unary or batched, through the store. It returns a nil response for a
// command that is not simulated.
func (p *storeProcess) serve(ctx context.Context, from caller, request any) (any, error) {
	cmd := commandsByRequestType[reflect.TypeOf(request)]
	record := Requests{Store: p.ID, Command: cmd.name, Agent: from.agent, Forwarded: from.forwarded, Outcome: Pending}
	if addressed, ok := request.(regionRequest); ok {
		record.ReplicaRead = addressed.GetContext().GetReplicaRead()
	}
	p.cluster.counters.count(record)
	response, err := p.answer(ctx, from, cmd, request)
	p.cluster.counters.settle(record, outcomeOf(response, err))
	return response, err
}

func (p *storeProcess) answer(ctx context.Context, from caller, cmd command, request any) (any, error) {
	if !cmd.isRead {
		ctx = p.life // A store does not drop a write because its caller has left.
	}
	if err := p.waitWhile(ctx, func(f Faults) bool { return f.Silent }); err != nil {
		return nil, err
	}
	if err := sleep(ctx, p.Faults().Delay); err != nil {
		return nil, err
	}
	if response := p.answerAboutStore(request); response != nil {
		return response, nil
	}
	addressed, ok := request.(regionRequest)
	if !ok {
		return nil, nil
	}
	response, err := p.answerInRegion(ctx, cmd, addressed)
	if err == nil && !cmd.isRead && outcomeOf(response, nil) == Served && p.takeDoom(cmd.name) {
		from.entry.listener.ResetConnections()
		return nil, errAbandoned
	}
	return response, err
}

// answerAboutStore serves the commands that pass neither admission nor a region.
func (p *storeProcess) answerAboutStore(request any) any {
	switch r := request.(type) {
	case *tikvpb.BatchCommandsEmptyRequest:
		return &tikvpb.BatchCommandsEmptyResponse{TestId: r.TestId}
	case *kvrpcpb.GetHealthFeedbackRequest:
		return &kvrpcpb.GetHealthFeedbackResponse{HealthFeedback: p.healthFeedback()}
	case *kvrpcpb.BroadcastTxnStatusRequest:
		return &kvrpcpb.BroadcastTxnStatusResponse{}
	case *kvrpcpb.StoreSafeTSRequest:
		return &kvrpcpb.StoreSafeTSResponse{SafeTs: p.safeTS()}
	}
	return nil
}

// answerInRegion admits a request before it looks at the region, as TiKV does. That order is why a
// half-dead store says busy for regions that it no longer leads.
func (p *storeProcess) answerInRegion(ctx context.Context, cmd command, request regionRequest) (any, error) {
	var tasks []*coprocessor.StoreBatchTaskResponse
	if batched, ok := request.(*coprocessor.Request); ok {
		var err error
		if tasks, err = p.answerTasks(ctx, cmd, batched); err != nil {
			return nil, err
		}
	}
	var region Region
	refusal, err := p.admit(ctx, cmd, request.GetContext())
	if refusal == nil && err == nil {
		region, refusal, err = p.checkRegion(ctx, cmd, request)
	}
	if err != nil {
		return nil, err
	}
	var response any
	if refusal != nil {
		response = cmd.refusal(refusal)
	} else if response = checkKeys(cmd, request, region); response == nil {
		response, err = p.execute(ctx, cmd, request, region)
	}
	if result, ok := response.(*coprocessor.Response); ok {
		result.BatchResponses = tasks
	}
	return response, err
}

// answerTasks serves a Coprocessor request's batched tasks, which each name a region and a peer.
func (p *storeProcess) answerTasks(ctx context.Context, cmd command, request *coprocessor.Request) ([]*coprocessor.StoreBatchTaskResponse, error) {
	var results []*coprocessor.StoreBatchTaskResponse
	for _, task := range request.Tasks {
		var address kvrpcpb.Context
		if request.Context != nil {
			address = *request.Context
		}
		address.RegionId, address.RegionEpoch, address.Peer = task.RegionId, task.RegionEpoch, task.Peer
		response, err := p.answerInRegion(ctx, cmd, &coprocessor.Request{Context: &address, StartTs: request.StartTs, Ranges: task.Ranges})
		if err != nil {
			return nil, err
		}
		r := response.(*coprocessor.Response)
		results = append(results, &coprocessor.StoreBatchTaskResponse{
			TaskId: task.TaskId, Data: r.Data, RegionError: r.RegionError, Locked: r.Locked, OtherError: r.OtherError,
		})
	}
	return results, nil
}

func (p *storeProcess) execute(ctx context.Context, cmd command, request any, region Region) (any, error) {
	c := p.cluster
	c.storageMu.RLock()
	defer c.storageMu.RUnlock()
	if p.life.Err() != nil {
		return nil, errAbandoned
	}
	if cmd.isRead {
		return c.storage.Execute(request, region.Meta), nil
	}
	if lag := p.Faults().ApplyLag; lag > 0 {
		if put, ok := request.(*kvrpcpb.RawPutRequest); ok {
			defer c.storage.ShowToFollowers(put)()
		}
		sleep(ctx, lag) // The write is in the log already, so it is applied even if the store dies.
	}
	response := c.apply(request, region)
	if outcomeOf(response, nil) == Served {
		c.counters.noteApplied(cmd.name, keysOf(request))
	}
	return response, nil
}

// apply gives an async or one-phase commit a timestamp of its own. TiKV lets it equal another
// transaction's start, but in the mock that one's rollback would then erase the commit.
func (c *Cluster) apply(write any, region Region) (response any) {
	prewrite, _ := write.(*kvrpcpb.PrewriteRequest)
	if !prewrite.GetUseAsyncCommit() && !prewrite.GetTryOnePc() {
		return c.storage.Execute(write, region.Meta)
	}
	c.clock.withLatest(func(ts uint64) {
		prewrite.MinCommitTs = max(prewrite.MinCommitTs, ts)
		response = c.storage.Execute(write, region.Meta)
	})
	return response
}

func outcomeOf(response any, err error) Outcome {
	if err != nil || response == nil {
		return Unanswered
	}
	var regionError *errorpb.Error
	if r, ok := response.(interface{ GetRegionError() *errorpb.Error }); ok {
		regionError = r.GetRegionError()
	}
	switch {
	case regionError == nil:
		return Served
	case regionError.ServerIsBusy != nil:
		return Busy
	case regionError.NotLeader != nil:
		return NotLeader
	}
	return Misrouted
}

// waitWhile waits for the store's faults to stop matching.
func (s *Store) waitWhile(ctx context.Context, match func(Faults) bool) error {
	for now := s.condition.Load(); match(now.Faults); now = s.condition.Load() {
		select {
		case <-now.replaced:
		case <-ctx.Done():
			return errAbandoned
		}
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	if duration > 0 && wait.Sleep(ctx, duration) != nil {
		return errAbandoned
	}
	return nil
}
