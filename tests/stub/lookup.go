package stub

import (
	"context"
	"fmt"

	"github.com/pingcap/kvproto/pkg/metapb"
	"github.com/pingcap/kvproto/pkg/pdpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Dial returns a plaintext connection that uses Codec and ignores any proxy in the environment.
func Dial(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(Codec{})),
	}, options...)...)
}

// LookUpStore asks for a store as a client does. Asked of a sidecar, the store's address is that
// of its listener.
func LookUpStore(ctx context.Context, pdAddress string, storeID uint64) (*metapb.Store, error) {
	conn, err := Dial(pdAddress)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	response, err := pdpb.NewPDClient(conn).GetStore(ctx, &pdpb.GetStoreRequest{
		Header: &pdpb.RequestHeader{ClusterId: ClusterID}, StoreId: storeID,
	})
	if err != nil {
		return nil, fmt.Errorf("look up store %d at %s: %w", storeID, pdAddress, err)
	}
	if response.Store == nil {
		return nil, fmt.Errorf("look up store %d at %s: %v", storeID, pdAddress, response.Header.GetError())
	}
	return response.Store, nil
}
