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
func (p *storeProcess) serve(from caller, request any) (any, error) {
	cmd := commandsByRequestType[reflect.TypeOf(request)]
	record := Requests{Store: p.ID, Command: cmd.name, Agent: from.agent, Forwarded: from.forwarded, Outcome: Pending}
	if addressed, ok := request.(regionRequest); ok {
		record.ReplicaRead = addressed.GetContext().GetReplicaRead()
	}
	p.cluster.counters.count(record)
	response, err := p.answer(from, cmd, request)
	p.cluster.counters.settle(record, outcomeOf(response, err))
	return response, err
}

func (p *storeProcess) answer(from caller, cmd command, request any) (any, error) {
	ctx := p.life // A store drops nothing because its caller has left.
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
	if plan, ok := request.(*coprocessor.Request); ok {
		return p.coprocess(ctx, cmd, plan)
	}
	if cmd.isRead {
		return p.read(ctx, cmd, request)
	}
	return p.write(ctx, cmd, request)
}

// withStorage runs a function on the data, unless the cluster is closed.
func (c *Cluster) withStorage(use func() any) (any, error) {
	c.storageMu.RLock()
	defer c.storageMu.RUnlock()
	if c.storage == nil {
		return nil, errAbandoned
	}
	return use(), nil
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
