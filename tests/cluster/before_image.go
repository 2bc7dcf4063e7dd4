package cluster

import (
	"math"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// beforeImage is what point reads gave just before a RawPut or a Commit. It is empty for any other
// write, which the leader shows as soon as a follower does.
type beforeImage struct {
	raw      map[string]any
	latest   map[string]any // At the maximum timestamp, which passes the primary lock of a two-phase commit.
	locks    map[string]*kvrpcpb.KeyError
	commitTS uint64
}

func (c *Cluster) imageBefore(write any, region Region) *beforeImage {
	read := func(request any) any {
		response, _ := c.withStorage(func() any { return c.storage.Execute(request, region.Meta) })
		return response
	}
	image := &beforeImage{raw: map[string]any{}, latest: map[string]any{}, locks: map[string]*kvrpcpb.KeyError{}}
	switch w := write.(type) {
	case *kvrpcpb.RawPutRequest:
		image.raw[string(w.Key)] = read(&kvrpcpb.RawGetRequest{Key: w.Key, Cf: w.Cf})
	case *kvrpcpb.CommitRequest:
		image.commitTS = w.CommitVersion
		for _, key := range w.Keys {
			image.latest[string(key)] = read(&kvrpcpb.GetRequest{Key: key, Version: math.MaxUint64})
			atStart, _ := read(&kvrpcpb.GetRequest{Key: key, Version: w.StartVersion}).(*kvrpcpb.GetResponse)
			image.locks[string(key)] = atStart.GetError()
		}
	}
	return image
}

// answer returns nil for a read that the write does not change.
func (i *beforeImage) answer(cmd command, read any) any {
	if i == nil {
		return nil
	}
	for _, key := range keysOf(read) {
		switch ts := readTimestamp(read); {
		case cmd.name == "RawGet":
			return i.raw[string(key)]
		case cmd.name == "Get" && ts == math.MaxUint64:
			return i.latest[string(key)]
		case cmd.isPointRead() && ts >= i.commitTS && i.locks[string(key)] != nil:
			return cmd.keyError(i.locks[string(key)])
		}
	}
	return nil
}
