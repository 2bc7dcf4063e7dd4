package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/pingcap/kvproto/pkg/keyspacepb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/pdpb"
)

// keyspaceID is what PD gives the first keyspace after the default one.
const keyspaceID = 1

// RawKey returns a raw key of Config.Keyspace, as a client sends it.
func RawKey(key []byte) []byte { return append([]byte{'r', 0, 0, keyspaceID}, key...) }

// TxnKey returns a transactional key of Config.Keyspace, as a client sends it.
func TxnKey(key []byte) []byte { return append([]byte{'x', 0, 0, keyspaceID}, key...) }

func (c Config) isAPIV2() bool { return c.Keyspace != "" }

// checkAPIVersion returns the response to a request of the wrong API version or key mode, or nil.
func (c Config) checkAPIVersion(cmd command, request regionRequest) any {
	stored, asked := kvrpcpb.APIVersion_V1, request.GetContext().GetApiVersion()
	if c.isAPIV2() {
		stored = kvrpcpb.APIVersion_V2
	}
	var modes string // The bytes that a key may start with.
	switch {
	case cmd.name == "Coprocessor" || !c.isAPIV2() && asked == stored:
		return nil
	case asked == stored && cmd.isRaw():
		modes = "r"
	case asked == stored:
		modes = "x"
	case asked == kvrpcpb.APIVersion_V1 && !cmd.isRaw():
		modes = "mt" // TiDB's keys need no keyspace.
	default:
		return cmd.failure(fmt.Sprintf("Api version in request does not match with TiKV storage, cmd: %s, storage: %v, request: %v", cmd.name, stored, asked))
	}
	for _, key := range keysOf(request) {
		if len(key) == 0 || strings.IndexByte(modes, key[0]) < 0 {
			return cmd.failure(fmt.Sprintf("Key mode mismatched with the request mode, cmd: %s, storage: %v, key: %X", cmd.name, stored, key))
		}
	}
	return nil
}

// keyspaceService is PD's list of keyspaces.
type keyspaceService struct {
	keyspacepb.UnimplementedKeyspaceServer
	cluster *Cluster
}

func (s *keyspaceService) LoadKeyspace(_ context.Context, request *keyspacepb.LoadKeyspaceRequest) (*keyspacepb.LoadKeyspaceResponse, error) {
	response := &keyspacepb.LoadKeyspaceResponse{Header: &pdpb.ResponseHeader{ClusterId: s.cluster.ID}}
	switch {
	case request.Name == "DEFAULT":
		response.Keyspace = &keyspacepb.KeyspaceMeta{Name: request.Name}
	case request.Name == s.cluster.config.Keyspace && s.cluster.config.isAPIV2():
		response.Keyspace = &keyspacepb.KeyspaceMeta{Id: keyspaceID, Name: request.Name}
	default:
		response.Header.Error = &pdpb.Error{Type: pdpb.ErrorType_ENTRY_NOT_FOUND, Message: "keyspace does not exist"}
	}
	return response, nil
}
