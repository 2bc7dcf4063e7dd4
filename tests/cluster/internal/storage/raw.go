package storage

import (
	"bytes"
	"slices"
	"sync"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
)

type rawData struct {
	engine *engine

	// mu makes a compare-and-swap atomic among all raw commands.
	mu sync.Mutex
}

// family names the default column family as the mock's checksum expects it.
func family(name string) string {
	if name == "" || name == "default" {
		return "CF_DEFAULT"
	}
	return name
}

func (d *rawData) execute(request any, region span) any {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch r := request.(type) {
	case *kvrpcpb.RawGetRequest:
		return d.get(r.Cf, r.Key)
	case *kvrpcpb.RawBatchGetRequest:
		// The mock's own batch lists missing keys too, which TiKV leaves out.
		response := &kvrpcpb.RawBatchGetResponse{}
		for _, key := range r.Keys {
			if got := d.get(r.Cf, key); !got.NotFound {
				response.Pairs = append(response.Pairs, &kvrpcpb.KvPair{Key: key, Value: got.Value})
			}
		}
		return response
	case *kvrpcpb.RawScanRequest:
		r.Cf = family(r.Cf)
		region.clipScan(&r.StartKey, &r.EndKey, r.Reverse)
		response := call[kvrpcpb.RawScanResponse](d.engine, tikvrpc.CmdRawScan, r)
		dropValuesIf(r.KeyOnly, response.Kvs)
		return response
	case *kvrpcpb.RawChecksumRequest:
		for _, keys := range r.Ranges {
			keys.StartKey, keys.EndKey = region.clip(keys.StartKey, keys.EndKey)
		}
		return call[kvrpcpb.RawChecksumResponse](d.engine, tikvrpc.CmdRawChecksum, r)
	case *kvrpcpb.RawPutRequest:
		return d.put(r.Cf, r.Key, r.Value)
	case *kvrpcpb.RawBatchPutRequest:
		r.Cf = family(r.Cf)
		return call[kvrpcpb.RawBatchPutResponse](d.engine, tikvrpc.CmdRawBatchPut, r)
	case *kvrpcpb.RawDeleteRequest:
		r.Cf = family(r.Cf)
		return call[kvrpcpb.RawDeleteResponse](d.engine, tikvrpc.CmdRawDelete, r)
	case *kvrpcpb.RawBatchDeleteRequest:
		r.Cf = family(r.Cf)
		return call[kvrpcpb.RawBatchDeleteResponse](d.engine, tikvrpc.CmdRawBatchDelete, r)
	case *kvrpcpb.RawDeleteRangeRequest:
		r.Cf = family(r.Cf)
		r.StartKey, r.EndKey = region.clip(r.StartKey, r.EndKey)
		return call[kvrpcpb.RawDeleteRangeResponse](d.engine, tikvrpc.CmdRawDeleteRange, r)
	case *kvrpcpb.RawCASRequest:
		return d.compareAndSwap(r)
	}
	return nil
}

func (d *rawData) get(cf string, key []byte) *kvrpcpb.RawGetResponse {
	return call[kvrpcpb.RawGetResponse](d.engine, tikvrpc.CmdRawGet, &kvrpcpb.RawGetRequest{Cf: family(cf), Key: key})
}

func (d *rawData) put(cf string, key, value []byte) *kvrpcpb.RawPutResponse {
	request := &kvrpcpb.RawPutRequest{Cf: family(cf), Key: key, Value: value}
	return call[kvrpcpb.RawPutResponse](d.engine, tikvrpc.CmdRawPut, request)
}

// compareAndSwap is not left to the mock, which cannot expect a key to be missing.
func (d *rawData) compareAndSwap(r *kvrpcpb.RawCASRequest) *kvrpcpb.RawCASResponse {
	previous := d.get(r.Cf, r.Key)
	response := &kvrpcpb.RawCASResponse{PreviousNotExist: previous.NotFound, PreviousValue: previous.Value}
	if previous.NotFound == r.PreviousNotExist && bytes.Equal(previous.Value, r.PreviousValue) {
		response.RegionError = d.put(r.Cf, r.Key, r.Value).RegionError
		response.Succeed = response.RegionError == nil
	}
	return response
}

func dropValuesIf(keyOnly bool, pairs []*kvrpcpb.KvPair) {
	if keyOnly {
		for _, pair := range pairs {
			pair.Value = nil
		}
	}
}

func successor(key []byte) []byte { return append(slices.Clone(key), 0) }
