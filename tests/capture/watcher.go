package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tikv-sidecar/tests/harness/wait"
)

// Watcher records the capture list at every revision. It watches all keys, so that each revision
// brings an event and a lost one shows as a gap.
type Watcher struct {
	client *clientv3.Client

	mu       sync.Mutex
	revision int64
	history  History
	err      error
}

// Watch starts at the current revision, and goes on through restarts of PD until Close.
func Watch(ctx context.Context, pdAddrs []string) (*Watcher, error) {
	client, err := Dial(ctx, pdAddrs)
	if err != nil {
		return nil, err
	}
	found, err := client.Get(ctx, string(FlatLayout), clientv3.WithPrefix(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend))
	if err != nil {
		client.Close()
		return nil, err
	}
	first := List{Revision: found.Header.Revision, Seen: time.Now()}
	for _, pair := range found.Kvs {
		if entry, ok := parseEntry(pair); ok {
			first.Entries = append(first.Entries, entry)
		}
	}
	w := &Watcher{client: client, revision: first.Revision, history: History{first}}
	go w.follow(client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(first.Revision+1)))
	return w, nil
}

func (w *Watcher) follow(responses clientv3.WatchChan) {
	for response := range responses {
		w.mu.Lock()
		w.err = cmp.Or(w.err, response.Err())
		for i, event := range response.Events {
			// The events of one revision come in one response.
			if i == 0 || event.Kv.ModRevision != w.revision {
				w.advanceTo(event.Kv.ModRevision)
			}
			w.apply(event)
		}
		w.mu.Unlock()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = cmp.Or(w.err, errors.New("the watch has ended"))
}

func (w *Watcher) advanceTo(revision int64) {
	if revision != w.revision+1 {
		w.err = cmp.Or(w.err, fmt.Errorf("the watch went from revision %d to %d", w.revision, revision))
	}
	w.revision = revision
}

func (w *Watcher) apply(event *clientv3.Event) {
	if !captureKeyPattern.Match(event.Kv.Key) {
		return
	}
	entries := slices.DeleteFunc(slices.Clone(w.history.Latest().Entries), func(e Entry) bool { return e.Key == string(event.Kv.Key) })
	if entry, ok := parseEntry(event.Kv); ok && event.Type == clientv3.EventTypePut {
		entries = append(entries, entry)
	}
	if w.history.Latest().Revision == w.revision {
		w.history = w.history[:len(w.history)-1]
	}
	w.history = append(w.history, List{Revision: w.revision, Seen: time.Now(), Entries: entries})
}

// History returns what has been seen so far, and asks etcd nothing.
func (w *Watcher) History() History {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.history)
}

// CatchUp returns the history up to etcd's current revision. It fails if an event was lost or repeated.
func (w *Watcher) CatchUp(ctx context.Context) (History, error) {
	now, err := w.client.Get(ctx, string(FlatLayout))
	if err != nil {
		return nil, err
	}
	var broken error
	err = wait.Until(ctx, "the watch has caught up", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		broken = w.err
		return broken != nil || w.revision >= now.Header.Revision
	})
	return w.History(), cmp.Or(broken, err)
}

// Close ends the watch.
func (w *Watcher) Close() { w.client.Close() }
