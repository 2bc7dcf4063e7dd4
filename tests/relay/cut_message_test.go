package relay

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestStatusOKInsideAMessageIsAnError(t *testing.T) {
	requests := map[string][]byte{
		testMethod:                      nil,
		"/tikvpb.Tikv/RawGet":           marshal(rawGet()),
		"/tikvpb.Tikv/RawPut":           marshal(rawPut([]byte("value"))),
		batchMethod:                     batchedRead(1, []byte("key")),
		"/cdcpb.ChangeData/EventFeed":   {0x10, 7},
		"/cdcpb.ChangeData/EventFeedV2": {0x10, 7},
	}
	half := framed(0, []byte("answer"))[:7]
	for _, route := range storeRoutes {
		t.Run(string(route), func(t *testing.T) {
			bodies := make(chan []byte, 1)
			listener := listen(t)
			go acceptFrames(listener, func(conn frameConn, streamID uint32) {
				conn.writeFields(streamID, false, ":status", "200", "content-type", "application/grpc")
				conn.WriteData(streamID, false, <-bodies)
				conn.writeFields(streamID, true, "grpc-status", "0")
			})
			address, _ := routeToStore(t, route, listener.Addr().String())
			ctx, conn := testContext(t), dial(t, address)
			for method, request := range requests {
				for _, body := range [][]byte{half, append(framed(0, nil), half...)} {
					bodies <- body
					stream := open(ctx, t, conn, method)
					require.NoError(t, stream.SendMsg(request))
					require.NoError(t, stream.CloseSend())
					err := forEachMessage(stream, func([]byte) error { return nil })
					require.Equal(t, codes.Internal, status.Code(err), "%s after %v: %v", method, body, err)
				}
			}
		})
	}
}

func TestRequestThatEndsInsideAMessageIsAnError(t *testing.T) {
	for route, methods := range map[route][]string{
		storeListener: {"/tikvpb.Tikv/RawGet", batchMethod, "/cdcpb.ChangeData/EventFeed"},
		pdListener:    {"/etcdserverpb.KV/Put", "/etcdserverpb.KV/DeleteRange", "/etcdserverpb.Lease/LeaseKeepAlive"},
	} {
		r := newRig(t, route)
		for _, method := range methods {
			r.handle(method, echo)
			client := dialFrames(t, r.address)
			client.startCall(1, method)
			require.NoError(t, client.WriteData(1, true, framed(0, []byte("request"))[:7]))
			_, trailers := client.finishCall(1)
			require.Equal(t, "13", trailers["grpc-status"], method)
		}
	}
}
