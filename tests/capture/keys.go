package capture

import (
	"encoding/json"
	"regexp"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Layout is the prefix under which the captures of one TiCDC cluster keep their keys.
type Layout string

// The layouts up to TiCDC 6.1, and from 6.2 with the default cluster name.
const (
	FlatLayout    Layout = "/tidb/cdc"
	ClusterLayout Layout = "/tidb/cdc/default/__cdc_meta__"
)

// CaptureKey returns the key that lists a capture.
func (l Layout) CaptureKey(id string) string { return string(l) + "/capture/" + id }

// ElectionPrefix returns the prefix of the candidates for owner.
func (l Layout) ElectionPrefix() string { return string(l) + "/owner" }

var captureKeyPattern = regexp.MustCompile(`^/tidb/cdc(/[^/]+/__cdc_meta__)?/capture/[^/]+$`)

// Info is the value of a capture key.
type Info struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Version string `json:"version"`
	// Process tells apart processes that share an address. It is for the Watcher: TiCDC has no such field.
	Process string `json:"process"`
}

// String returns the JSON that is stored.
func (i Info) String() string {
	text, _ := json.Marshal(i)
	return string(text)
}

// Entry is one capture key in etcd.
type Entry struct {
	Info
	Key   string
	Lease clientv3.LeaseID
}

func parseEntry(pair *mvccpb.KeyValue) (Entry, bool) {
	entry := Entry{Key: string(pair.Key), Lease: clientv3.LeaseID(pair.Lease)}
	return entry, captureKeyPattern.Match(pair.Key) && json.Unmarshal(pair.Value, &entry.Info) == nil
}
