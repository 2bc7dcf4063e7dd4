package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pingcap/kvproto/pkg/coprocessor"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
)

// The types of request are DAG, analyze and checksum.
const firstPlanType, lastPlanType = 103, 105

// coprocess serves a request and its batched tasks side by side. Each names a region and a peer, and
// takes a place in the pool.
func (p *storeProcess) coprocess(ctx context.Context, cmd command, request *coprocessor.Request) (any, error) {
	var running errgroup.Group
	results := make([]*coprocessor.StoreBatchTaskResponse, len(request.Tasks))
	for i, task := range request.Tasks {
		var address kvrpcpb.Context
		if request.Context != nil {
			address = *request.Context
		}
		address.RegionId, address.RegionEpoch, address.Peer = task.RegionId, task.RegionEpoch, task.Peer
		single := &coprocessor.Request{Context: &address, Tp: request.Tp, Data: request.Data, StartTs: request.StartTs, Ranges: task.Ranges}
		running.Go(func() error {
			r, err := p.runPlan(ctx, cmd, single)
			if err == nil {
				results[i] = &coprocessor.StoreBatchTaskResponse{
					TaskId: task.TaskId, Data: r.Data, RegionError: r.RegionError, Locked: r.Locked, OtherError: r.OtherError,
				}
			}
			return err
		})
	}
	response, err := p.runPlan(ctx, cmd, request)
	if errors.Join(err, running.Wait()) != nil {
		return nil, errAbandoned
	}
	response.BatchResponses = results
	return response, nil
}

// runPlan parses the request and looks for locks in memory before it queues it, so those errors say
// nothing of the pool.
func (p *storeProcess) runPlan(ctx context.Context, cmd command, request *coprocessor.Request) (*coprocessor.Response, error) {
	if request.Tp < firstPlanType || request.Tp > lastPlanType {
		return &coprocessor.Response{OtherError: fmt.Sprintf("unsupported tp %d", request.Tp)}, nil
	}
	for plan := request.Data; len(plan) > 0; {
		_, _, size := protowire.ConsumeField(plan)
		if size < 0 {
			return &coprocessor.Response{OtherError: protowire.ParseError(size).Error()}, nil
		}
		plan = plan[size:]
	}
	isRead := func(key []byte) bool {
		return slices.ContainsFunc(request.Ranges, func(r *coprocessor.KeyRange) bool {
			return bytes.Compare(r.Start, key) <= 0 && (len(r.End) == 0 || bytes.Compare(key, r.End) < 0)
		})
	}
	if lock := p.memoryLocks.blocking(request, isRead); lock != nil {
		return &coprocessor.Response{Locked: lock}, nil
	}
	response, err := p.read(ctx, cmd, request)
	if err != nil {
		return nil, err
	}
	return response.(*coprocessor.Response), nil
}
