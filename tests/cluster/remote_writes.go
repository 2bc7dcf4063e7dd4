package cluster

import (
	"errors"
	"fmt"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
)

// ErrNoLeader means that a key's region can take no write now.
var ErrNoLeader = errors.New("the region has no living leader with a quorum")

// RemoteWrite is a transaction on one key, by an application on another host. It takes no socket,
// so a test of change feeds is not held up by how a KV client copes with the same fault.
type RemoteWrite struct {
	Key, Value []byte
	StartTS    uint64

	cluster *Cluster
}

// Prewrite locks a key for a new value.
func (c *Cluster) Prewrite(key, value []byte) (RemoteWrite, error) {
	w := RemoteWrite{Key: key, Value: value, StartTS: c.Now(), cluster: c}
	response, err := w.execute(&kvrpcpb.PrewriteRequest{
		Mutations:   []*kvrpcpb.Mutation{{Op: kvrpcpb.Op_Put, Key: key, Value: value}},
		PrimaryLock: key, StartVersion: w.StartTS, LockTtl: 60_000,
	})
	if result, ok := response.(*kvrpcpb.PrewriteResponse); ok && len(result.Errors) > 0 {
		err = fmt.Errorf("prewrite of %s: %v", key, result.Errors[0])
	}
	return w, err
}

// Commit returns the commit timestamp. After ErrNoLeader it may be called again.
func (w RemoteWrite) Commit() (uint64, error) {
	commitTS := w.cluster.Now()
	response, err := w.execute(&kvrpcpb.CommitRequest{Keys: [][]byte{w.Key}, StartVersion: w.StartTS, CommitVersion: commitTS})
	if result, ok := response.(*kvrpcpb.CommitResponse); ok && result.Error != nil {
		err = fmt.Errorf("commit of %s: %v", w.Key, result.Error)
	}
	return commitTS, err
}

func (w RemoteWrite) execute(request any) (any, error) {
	c := w.cluster
	c.storageMu.RLock()
	defer c.storageMu.RUnlock()
	region := c.RegionOf(w.Key)
	if c.storage == nil || !c.regions.HasLivingLeader(region) || !c.regions.HasQuorum(region) {
		return nil, ErrNoLeader
	}
	return c.storage.Execute(request, region.Meta), nil
}
