package cluster

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"github.com/tikv/client-go/v2/oracle"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const logicalLimit = 1 << 18

// timestampOracle is shared by all members, as if each leader resumed after its predecessor.
type timestampOracle struct {
	mu                sync.Mutex
	physical, logical int64
}

// allocate returns the last of count new timestamps.
func (o *timestampOracle) allocate(count uint32) *pdpb.Timestamp {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.allocateLocked(count)
}

// withLatest runs a function with a new timestamp, and gives out no other meanwhile.
func (o *timestampOracle) withLatest(use func(ts uint64)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ts := o.allocateLocked(1)
	use(oracle.ComposeTS(ts.Physical, ts.Logical))
}

func (o *timestampOracle) allocateLocked(count uint32) *pdpb.Timestamp {
	if now := time.Now().UnixMilli(); now > o.physical || o.logical+int64(count) >= logicalLimit {
		o.physical, o.logical = max(now, o.physical+1), 0
	}
	o.logical += int64(count)
	return &pdpb.Timestamp{Physical: o.physical, Logical: o.logical}
}

// Tso fails at the first request after the member has lost the leadership.
func (p *pdService) Tso(stream pdpb.PD_TsoServer) error {
	return answerEach(stream.Recv, stream.Send, func(request *pdpb.TsoRequest) (*pdpb.TsoResponse, error) {
		p.member.countCall(stream.Context(), "Tso")
		if leads, err := p.member.speaksForLeader(stream.Context()); err != nil {
			return nil, err
		} else if !leads {
			return nil, errTsoNotLeader
		}
		if err := p.cluster.checkClusterID(request.Header); err != nil {
			return nil, err
		}
		if p.member.stalled.Load() {
			return nil, errTsoStalled
		}
		if request.Count == 0 || request.Count >= logicalLimit {
			return nil, status.Error(codes.Unknown, "tso count is out of range")
		}
		return &pdpb.TsoResponse{Header: p.header(), Count: request.Count, Timestamp: p.cluster.clock.allocate(request.Count)}, nil
	})
}

// answerEach serves a stream that has one response per request, in order.
func answerEach[Request, Response any](receive func() (Request, error), send func(Response) error, answer func(Request) (Response, error)) error {
	for {
		request, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response, err := answer(request)
		if err != nil {
			return err
		}
		if err := send(response); err != nil {
			return err
		}
	}
}
