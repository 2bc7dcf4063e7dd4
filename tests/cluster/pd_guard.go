package cluster

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	pdForwardHeader     = "pd-forwarded-host"
	followerHandleOptIn = "pd-allow-follower-handle"
)

// Clients match these texts, so they are PD's own.
var (
	errPDNotLeader     = status.Error(codes.Unavailable, "not leader")
	errLookupNotLeader = status.Error(codes.Unavailable, "not leader and follower handling not allowed")
	errTsoNotLeader    = status.Error(codes.Unknown,
		"[PD:tso:ErrGenerateTimestamp]generate timestamp failed, requested pd is not leader of cluster")
	errTsoStalled = status.Error(codes.Unknown,
		"[PD:tso:ErrGenerateTimestamp]generate timestamp failed, timestamp in memory isn't initialized")
)

func isRegionLookup(method string) bool {
	return slices.Contains([]string{
		"GetRegion", "GetPrevRegion", "GetRegionByID", "ScanRegions", "BatchScanRegions", "QueryRegion",
	}, method)
}

// guardUnary counts a call, and refuses it unless this member may answer it.
func (m *PDMember) guardUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	method := path.Base(info.FullMethod)
	m.countCall(ctx, method)
	if strings.HasPrefix(info.FullMethod, "/grpc.health.") || method == "GetMembers" || method == "GetClusterInfo" {
		return next(ctx, request)
	}
	if leads, err := m.speaksForLeader(ctx); err != nil {
		return nil, err
	} else if !leads && !isRegionLookup(method) {
		return nil, errPDNotLeader
	} else if !leads && header(ctx, followerHandleOptIn) == "" {
		return nil, errLookupNotLeader
	}
	if r, ok := request.(interface{ GetHeader() *pdpb.RequestHeader }); ok {
		if err := m.cluster.checkClusterID(r.GetHeader()); err != nil {
			return nil, err
		}
	}
	return next(ctx, request)
}

// speaksForLeader reports whether the member leads, or was asked to forward to the one that does.
func (m *PDMember) speaksForLeader(ctx context.Context) (bool, error) {
	leader, target := m.cluster.PDLeader(), header(ctx, pdForwardHeader)
	if target == "" {
		return leader == m, nil
	}
	m.cluster.counters.noteForwardTarget(target)
	if leader == nil || target != leader.URL() {
		return false, status.Errorf(codes.InvalidArgument, "forwarded host %s is not leader", target)
	}
	if !leader.IsReachable() {
		return false, status.Errorf(codes.Unavailable, "cannot forward to %s", target)
	}
	return true, nil
}

func (m *PDMember) countCall(ctx context.Context, method string) {
	m.cluster.counters.countPDCall(PDCalls{Member: m.Name, Method: method, Agent: agentOf(ctx)})
}

func (c *Cluster) checkClusterID(header *pdpb.RequestHeader) error {
	if got := header.GetClusterId(); got != c.ID {
		return status.Errorf(codes.FailedPrecondition, "mismatch cluster id, need %d but got %d", c.ID, got)
	}
	return nil
}
