package cluster

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// TiKV's reasons for ServerIsBusy. The first is the same for a wedged pool and for throttling.
const (
	reasonSchedulerBusy   = "scheduler is busy"
	reasonCoprocessorFull = "Coprocessor task canceled due to exceeding max pending tasks"
	reasonWaitTooLong     = "estimated wait time exceeds threshold"
	reasonDeadline        = "deadline is exceeded"
)

const defaultQueueLength = 32

// admitRead returns the busy error that refuses a read before it is queued, if any.
func (s *Store) admitRead(cmd command, address *kvrpcpb.Context) *errorpb.Error {
	faults := s.Faults()
	if faults.rejectsGroupOf(address) {
		return busy(reasonSchedulerBusy, 0)
	}
	if faults.ReadPool == ReadsBusy {
		return poolFull(cmd)
	}
	threshold := time.Duration(address.GetBusyThresholdMs()) * time.Millisecond
	if wait := faults.EstimatedWait + s.readQueue.backlog(); threshold > 0 && wait > threshold {
		return busy(reasonWaitTooLong, wait)
	}
	return nil
}

// waitBehindOtherLoad stands for the reads of other hosts, which the faults describe.
func (s *Store) waitBehindOtherLoad(ctx context.Context, cmd command) (*errorpb.Error, error) {
	faults := s.Faults()
	queued, admitted := s.readQueue.join(faults.ReadsPerSecond, faults.QueueLength)
	if !admitted {
		return poolFull(cmd), nil
	}
	if err := sleep(ctx, faults.EstimatedWait+queued); err != nil {
		return nil, err
	}
	return nil, s.waitWhile(ctx, func(f Faults) bool { return f.ReadPool == ReadsHang })
}

// admitWrite waits for the write's turn, or returns the busy error that refuses it.
func (s *Store) admitWrite(ctx context.Context, cmd command, request regionRequest) (*errorpb.Error, error) {
	faults := s.Faults()
	if faults.rejectsGroupOf(request.GetContext()) || (isFlowControlled(cmd, request) && rand.Float64() < faults.ThrottledShare) {
		return busy(reasonSchedulerBusy, 0), nil
	}
	queued, admitted := s.writeQueue.join(faults.WritesPerSecond, faults.QueueLength)
	if faults.ThrottleWrites || !admitted {
		return busy(reasonSchedulerBusy, 0), nil
	}
	if err := sleep(ctx, queued); err != nil {
		return nil, err
	}
	return nil, s.waitWhile(ctx, func(f Faults) bool { return f.WritesHang })
}

func (f Faults) rejectsGroupOf(address *kvrpcpb.Context) bool {
	return f.RejectedGroup != "" && f.RejectedGroup == address.GetResourceControlContext().GetResourceGroupName()
}

// isFlowControlled leaves out urgent writes, and raw ones that need no latch.
func isFlowControlled(cmd command, request regionRequest) bool {
	if raw, ok := request.(interface{ GetForCas() bool }); ok && !raw.GetForCas() {
		return false
	}
	return cmd.name != "RawDeleteRange" && request.GetContext().GetPriority() != kvrpcpb.CommandPri_High
}

func poolFull(cmd command) *errorpb.Error {
	if cmd.name == "Coprocessor" {
		return busy(reasonCoprocessorFull, 0)
	}
	return busy(reasonSchedulerBusy, 0)
}

func busy(reason string, wait time.Duration) *errorpb.Error {
	return &errorpb.Error{ServerIsBusy: &errorpb.ServerIsBusy{Reason: reason, EstimatedWaitMs: uint32(wait.Milliseconds())}}
}

// queue is a pool of limited speed, kept as the time at which it will have drained.
type queue struct {
	mu        sync.Mutex
	drainedAt time.Time
}

func (q *queue) backlog() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return max(0, time.Until(q.drainedAt))
}

// join returns how long a new request takes, or false if the queue is full. A rate of 0 is no limit.
func (q *queue) join(perSecond, length int) (time.Duration, bool) {
	if perSecond == 0 {
		return 0, true
	}
	serviceTime := time.Second / time.Duration(perSecond)
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	wait := max(0, q.drainedAt.Sub(now)) + serviceTime
	if wait > time.Duration(cmp.Or(length, defaultQueueLength))*serviceTime {
		return 0, false
	}
	q.drainedAt = now.Add(wait)
	return wait, true
}
