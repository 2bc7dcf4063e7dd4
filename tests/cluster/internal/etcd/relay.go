package etcd

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Relay passes one gRPC call of any kind on to etcd. Messages travel as emptypb.Empty, which keeps
// every field as an unknown one.
func (s *Server) Relay(method string, caller grpc.ServerStream) error {
	ctx, cancel := context.WithCancel(caller.Context())
	defer cancel()
	headers, _ := metadata.FromIncomingContext(ctx)
	headers.Delete("grpc-accept-encoding")
	upstream, err := s.conn.NewStream(metadata.NewOutgoingContext(ctx, headers),
		&grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		copyMessages(upstream, caller)
		upstream.CloseSend()
	}()
	return copyMessages(caller, upstream)
}

type messageStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func copyMessages(to, from messageStream) error {
	for {
		var message emptypb.Empty
		if err := from.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(&message); err != nil {
			return err
		}
	}
}
