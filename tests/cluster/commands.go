package cluster

import (
	"reflect"
	"slices"
	"strings"

	"github.com/pingcap/kvproto/pkg/errorpb"
	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"
)

// command describes one unary method of TiKV. The table is derived from upstream's stubs, so that
// it cannot share a mistake with the sidecar's.
type command struct {
	name         string // The method without its "Kv" prefix.
	isRead       bool   // It runs in the read pool.
	responseType reflect.Type
}

var readCommands = []string{
	"Get", "Scan", "BatchGet", "ScanLock", "BufferBatchGet", "Coprocessor",
	"RawGet", "RawBatchGet", "RawScan", "RawBatchScan", "RawGetKeyTTL", "RawChecksum",
}

var commandsByRequestType = func() map[reflect.Type]command {
	commands := map[reflect.Type]command{}
	service := reflect.TypeFor[tikvpb.TikvServer]()
	for i := range service.NumMethod() {
		method := service.Method(i)
		if isUnary := method.Type.NumOut() == 2; isUnary {
			name := strings.TrimPrefix(strings.TrimPrefix(method.Name, "Kv"), "KV")
			commands[method.Type.In(1)] = command{name, slices.Contains(readCommands, name), method.Type.Out(0).Elem()}
		}
	}
	return commands
}()

// batchWrappers maps a response's type to the oneof case that carries it in a batch.
var batchWrappers = func() map[reflect.Type]reflect.Type {
	wrappers := map[reflect.Type]reflect.Type{}
	for _, wrapper := range (*tikvpb.BatchCommandsResponse_Response)(nil).XXX_OneofWrappers() {
		wrapperType := reflect.TypeOf(wrapper).Elem()
		wrappers[wrapperType.Field(0).Type] = wrapperType
	}
	return wrappers
}()

// regionRequest is a request that is addressed to a region.
type regionRequest interface{ GetContext() *kvrpcpb.Context }

// refusal returns the command's response with a region error, or nil if it cannot carry one.
func (c command) refusal(regionError *errorpb.Error) any {
	response := reflect.New(c.responseType)
	field := response.Elem().FieldByName("RegionError")
	if !field.IsValid() {
		return nil
	}
	field.Set(reflect.ValueOf(regionError))
	return response.Interface()
}

// failure returns the command's response with an error that is only a text.
func (c command) failure(text string) any { return c.keyError(&kvrpcpb.KeyError{Abort: text}) }

// keyError returns the command's response with an error that is not about the region. A response that
// has no field for one stays empty.
func (c command) keyError(failure *kvrpcpb.KeyError) any {
	response := reflect.New(c.responseType)
	for _, name := range []string{"Error", "Errors"} {
		if field := response.Elem().FieldByName(name); field.IsValid() {
			switch target := field.Addr().Interface().(type) {
			case *string:
				*target = failure.Abort
			case **kvrpcpb.KeyError:
				*target = failure
			case *[]*kvrpcpb.KeyError:
				*target = []*kvrpcpb.KeyError{failure}
			}
		}
	}
	return response.Interface()
}

func (c command) isRaw() bool { return strings.HasPrefix(c.name, "Raw") }

func (c command) isPointRead() bool {
	return c.name == "Get" || c.name == "BatchGet" || c.name == "BufferBatchGet"
}

func unwrapFromBatch(request *tikvpb.BatchCommandsRequest_Request) any {
	if request.GetCmd() == nil {
		return nil
	}
	return reflect.ValueOf(request.Cmd).Elem().Field(0).Interface()
}

// wrapForBatch leaves the oneof unset for a nil response, as TiKV does for a failed command.
func wrapForBatch(response any) *tikvpb.BatchCommandsResponse_Response {
	wrapped := &tikvpb.BatchCommandsResponse_Response{}
	if wrapperType, ok := batchWrappers[reflect.TypeOf(response)]; ok {
		wrapper := reflect.New(wrapperType)
		wrapper.Elem().Field(0).Set(reflect.ValueOf(response))
		reflect.ValueOf(&wrapped.Cmd).Elem().Set(wrapper)
	}
	return wrapped
}

// keysOf returns the single keys that a request names. Ranges are clipped to the region instead.
func keysOf(request any) (keys [][]byte) {
	switch r := request.(type) {
	case interface{ GetKey() []byte }:
		return [][]byte{r.GetKey()}
	case interface{ GetKeys() [][]byte }:
		return r.GetKeys()
	case interface{ GetPrimaryKey() []byte }:
		return [][]byte{r.GetPrimaryKey()}
	case interface{ GetMutations() []*kvrpcpb.Mutation }:
		for _, mutation := range r.GetMutations() {
			keys = append(keys, mutation.Key)
		}
	case interface{ GetPairs() []*kvrpcpb.KvPair }:
		for _, pair := range r.GetPairs() {
			keys = append(keys, pair.Key)
		}
	}
	return keys
}

// readTimestamp returns the snapshot that a transactional read asks for, or 0.
func readTimestamp(request any) uint64 {
	switch r := request.(type) {
	case interface{ GetVersion() uint64 }:
		return r.GetVersion()
	case interface{ GetStartTs() uint64 }:
		return r.GetStartTs()
	}
	return 0
}
