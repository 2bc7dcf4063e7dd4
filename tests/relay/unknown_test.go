package relay

import (
	"slices"
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"tikv-sidecar/tests/stub"
)

func bytesField(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func varintField(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// unknownFields has one field of each wire type, with numbers that kvproto does not use.
var unknownFields = slices.Concat(
	bytesField(9001, []byte("from the future")),
	varintField(9002, 1<<63),
	protowire.AppendFixed32(protowire.AppendTag(nil, 9003, protowire.Fixed32Type), 3),
	protowire.AppendFixed64(protowire.AppendTag(nil, 9004, protowire.Fixed64Type), 4),
)

// No protobuf library writes fields in this order, so decoding and encoding again would show.
var (
	futureRawGet = slices.Concat(
		unknownFields, bytesField(2, []byte("key")), bytesField(1, unknownFields, marshal(stub.LeaderContext())))
	futureValue = slices.Concat(unknownFields, marshal(&kvrpcpb.RawGetResponse{Value: []byte("value")}))
)

func TestWhatTheSidecarDoesNotKnowPassesByteForByte(t *testing.T) {
	const commands, ids, rawGetTag, unknownTag = 1, 2, 13, 200
	notProtobuf := []byte{0xff, 0xff, 0xff}
	exchanges := map[string]exchange{
		"method of the KV service": {"/tikvpb.Tikv/FromTheFuture", notProtobuf, notProtobuf},
		"fields of a unary call":   {rawGetMethod, futureRawGet, futureValue},
		"fields of a batch": {
			batchMethod,
			slices.Concat(unknownFields, bytesField(ids, []byte{7}), bytesField(commands, bytesField(rawGetTag, futureRawGet))),
			slices.Concat(bytesField(ids, []byte{7}), unknownFields, bytesField(commands, bytesField(rawGetTag, futureValue))),
		},
		"command among known ones, with unpacked ids": {
			batchMethod,
			slices.Concat(
				bytesField(commands, bytesField(unknownTag, notProtobuf)), varintField(ids, 1),
				bytesField(commands, bytesField(rawGetTag, futureRawGet)), varintField(ids, 1<<40)),
			slices.Concat(
				varintField(ids, 1<<40), bytesField(commands, bytesField(rawGetTag, futureValue)),
				varintField(ids, 1), bytesField(commands, bytesField(unknownTag, notProtobuf))),
		},
		"empty batch": {batchMethod, nil, unknownFields},
	}
	onRoutes(t, storeRoutes, func(t *testing.T, r *rig) {
		for name, e := range exchanges {
			t.Run(name, func(t *testing.T) { r.requireIntact(t, e) })
		}
	})
}

func TestRewrittenStoreKeepsItsOtherFields(t *testing.T) {
	listener, storeAddress := listen(t), startBackend(t, listen(t), nil).ownAddress()
	pd := stub.NewPD(listener.Addr().String(), storeAddress)
	pd.Stores[0].PeerAddress, pd.Stores[0].XXX_unrecognized = storeAddress, unknownFields
	t.Cleanup(pd.Serve(listener))

	sidecar := startSidecar(t, listener.Addr().String())
	store, err := stub.LookUpStore(testContext(t), sidecar.Addr, stub.LeaderStoreID)
	require.NoError(t, err)
	require.NotEqual(t, storeAddress, store.Address)
	store.Address = storeAddress
	requireSameBytes(t, marshal(pd.Stores[0]), marshal(store))
}
