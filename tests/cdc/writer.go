package cdc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"tikv-sidecar/tests/cluster"
)

const (
	writePause = 5 * time.Millisecond
	// Each lock is held for some rounds, so that a fault always finds transactions half done.
	openWrites = 8
)

// Writer commits new values in random regions, and remembers them for Client.Audit.
type Writer struct {
	cluster   *cluster.Cluster
	stop      context.CancelFunc
	running   sync.WaitGroup
	open      []cluster.RemoteWrite
	committed []Change
	err       error
}

// StartWriter writes to the first so many regions, 200 times a second at most.
func StartWriter(c *cluster.Cluster, regions int) *Writer {
	ctx, stop := context.WithCancel(context.Background())
	w := &Writer{cluster: c, stop: stop}
	w.running.Go(func() {
		for round := 0; ctx.Err() == nil; round++ {
			// A key that is locked or has no leader is passed over.
			if write, err := c.Prewrite(cluster.Key(rand.N(regions), "row"), fmt.Append(nil, round)); err == nil {
				w.open = append(w.open, write)
			}
			w.commitOldest(len(w.open) - min(openWrites, regions/2))
			time.Sleep(writePause)
		}
	})
	return w
}

// Stop commits what it can of the open transactions, and returns all that was committed.
func (w *Writer) Stop() ([]Change, error) {
	w.stop()
	w.running.Wait()
	w.commitOldest(len(w.open))
	return w.committed, w.err
}

// commitOldest passes over the transactions whose region has no leader.
func (w *Writer) commitOldest(count int) {
	w.open = slices.DeleteFunc(w.open, func(write cluster.RemoteWrite) bool {
		if count <= 0 {
			return false
		}
		commitTS, err := write.Commit()
		if errors.Is(err, cluster.ErrNoLeader) {
			return false
		}
		count--
		w.committed = append(w.committed, Change{string(write.Key), string(write.Value), commitTS})
		w.err = errors.Join(w.err, err)
		return true
	})
}
