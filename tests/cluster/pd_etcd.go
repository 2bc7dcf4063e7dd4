package cluster

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/pingcap/kvproto/pkg/meta_storagepb"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// serveEtcd passes etcd's API on to the real etcd. The member list is the exception: one etcd
// stands behind all members, and the list must name them, as PD's embedded etcd does.
func (m *PDMember) serveEtcd(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	if !strings.HasPrefix(method, "/etcdserverpb.") && !strings.HasPrefix(method, "/v3") {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	stream = &etcdStream{ServerStream: stream, member: m, method: path.Base(method)}
	if method != "/etcdserverpb.Cluster/MemberList" {
		return m.cluster.etcd.Relay(method, stream)
	}
	if err := stream.RecvMsg(&etcdserverpb.MemberListRequest{}); err != nil {
		return err
	}
	response := &etcdserverpb.MemberListResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: m.cluster.ID, MemberId: m.id}}
	for _, member := range m.cluster.describeMembers().Members {
		response.Members = append(response.Members, &etcdserverpb.Member{
			ID: member.MemberId, Name: member.Name, PeerURLs: member.PeerUrls, ClientURLs: member.ClientUrls,
		})
	}
	return stream.SendMsg(response)
}

// etcdStream counts a call's requests, and loses its reply if that was asked for.
type etcdStream struct {
	grpc.ServerStream
	member *PDMember
	method string
}

func (s *etcdStream) RecvMsg(request any) error {
	err := s.ServerStream.RecvMsg(request)
	if err == nil {
		s.member.countCall(s.Context(), s.method)
	}
	return err
}

func (s *etcdStream) SendMsg(reply any) error {
	if _, lose := s.member.cluster.pd.repliesToLose.LoadAndDelete(s.method); !lose {
		return s.ServerStream.SendMsg(reply)
	}
	if listener := s.member.currentListener(); listener != nil {
		listener.ResetConnections()
	}
	return status.Error(codes.Unavailable, "the reply was lost")
}

// LoseNextEtcdReply lets etcd apply the next call of a method, such as "Put". The member that took
// the call then resets its connections in place of replying.
func (c *Cluster) LoseNextEtcdReply(method string) { c.pd.repliesToLose.Store(method, true) }

// RouterRegistryPrefix is where clients look for router servers, which they then dial.
func (c *Cluster) RouterRegistryPrefix() string { return fmt.Sprintf("/ms/%d/router/registry/", c.ID) }

// RegisterRouter lists a router server at a URL. No router is started.
func (c *Cluster) RegisterRouter(ctx context.Context, url string) error {
	_, err := c.etcd.KV.Put(ctx, &etcdserverpb.PutRequest{
		Key:   []byte(c.RouterRegistryPrefix() + url),
		Value: fmt.Appendf(nil, `{"name":"router","service-addr":%q}`, url),
	})
	return err
}

// metaStorageService is PD's own door to the keys in etcd.
type metaStorageService struct {
	meta_storagepb.UnimplementedMetaStorageServer
	cluster *Cluster
}

func (s *metaStorageService) header(etcdHeader *etcdserverpb.ResponseHeader) *meta_storagepb.ResponseHeader {
	return &meta_storagepb.ResponseHeader{ClusterId: s.cluster.ID, Revision: etcdHeader.Revision}
}

func (s *metaStorageService) Get(ctx context.Context, r *meta_storagepb.GetRequest) (*meta_storagepb.GetResponse, error) {
	found, err := s.cluster.etcd.KV.Range(ctx, &etcdserverpb.RangeRequest{Key: r.Key, RangeEnd: r.RangeEnd, Limit: r.Limit, Revision: r.Revision})
	if err != nil {
		return nil, err
	}
	response := &meta_storagepb.GetResponse{Header: s.header(found.Header), More: found.More, Count: found.Count}
	for _, pair := range found.Kvs {
		response.Kvs = append(response.Kvs, &meta_storagepb.KeyValue{Key: pair.Key, Value: pair.Value})
	}
	return response, nil
}

func (s *metaStorageService) Put(ctx context.Context, r *meta_storagepb.PutRequest) (*meta_storagepb.PutResponse, error) {
	done, err := s.cluster.etcd.KV.Put(ctx, &etcdserverpb.PutRequest{Key: r.Key, Value: r.Value, Lease: r.Lease})
	if err != nil {
		return nil, err
	}
	return &meta_storagepb.PutResponse{Header: s.header(done.Header)}, nil
}
