package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tikv/client-go/v2/oracle"

	"tikv-sidecar/tests/harness/wait"
)

// startTiCDC does all that startTiDB does, with a changefeed from the bank to CSV files. Each path
// has a TiCDC cluster of its own.
func (s *seat) startTiCDC(ctx context.Context) error {
	b, err := s.openBank(ctx)
	if err != nil {
		return err
	}
	feeds, sink := "http://"+s.ports.Addr(2)+"/api/v2/changefeeds", filepath.Join(s.dir, "sink")
	err = s.serve(ctx, func() error { _, err := callHTTP(ctx, http.MethodGet, feeds, ""); return err },
		"cdc", "server", "--pd=http://"+strings.Join(s.pdAddrs, ",http://"), "--cluster-id="+s.path,
		"--addr="+s.ports.Addr(2), "--data-dir="+filepath.Join(s.dir, "cdc"))
	if err != nil {
		return err
	}
	feed := fmt.Sprintf(`{"changefeed_id": "drill", "sink_uri": %q, "replica_config": {"filter": {"rules": [%q]}}}`,
		"file://"+sink+"?protocol=csv&flush-interval=2s", "test."+b.table)
	if _, err := callHTTP(ctx, http.MethodPost, feeds, feed); err != nil {
		return err
	}
	transfers, err := s.addBanking(ctx, b)
	if err != nil {
		return err
	}
	checkpoint := s.watchCheckpoint(feeds + "/drill/status")
	// The worst time of this operation is the checkpoint's longest stall.
	catchUp := func(ctx context.Context, _ int) error { return awaitCheckpoint(ctx, checkpoint) }
	s.operations = append(s.operations, &operation{kind: "checkpoint", call: catchUp, lags: true})
	s.audits = append(s.audits, func(ctx context.Context) error {
		if err := catchUp(ctx, 0); err != nil {
			return err
		}
		delivered := readAll(sink)
		for _, serial := range transfers.acknowledged {
			if err := b.checkDelivered(delivered, serial); err != nil {
				return err
			}
		}
		return nil
	})
	return catchUp(ctx, 0)
}

func (b bank) checkDelivered(csv string, serial int) error {
	from, to := accountsOf(serial)
	for account, balance := range map[int]int{from: openingBalance - 1, to: openingBalance + 1} {
		if row := fmt.Sprintf(",%d,%d,%q", account, balance, b.note(serial)); !strings.Contains(csv, row) {
			return fmt.Errorf("%w: the sink has no row that ends in %s", errWrongAnswer, row)
		}
	}
	return nil
}

// awaitCheckpoint returns once the checkpoint has passed the moment of the call.
func awaitCheckpoint(ctx context.Context, checkpoint *atomic.Uint64) error {
	ts := oracle.GoTimeToTS(time.Now()) // PD's clock is this host's.
	return wait.Until(ctx, "the checkpoint moves", func() bool { return checkpoint.Load() > ts })
}

// watchCheckpoint polls once for all callers, who would otherwise load a TiCDC that has stalled.
func (s *seat) watchCheckpoint(statusURL string) *atomic.Uint64 {
	ctx, stop := context.WithCancel(context.Background())
	s.onClose(stop)
	var checkpoint atomic.Uint64
	go func() {
		for wait.Sleep(ctx, time.Second/5) == nil {
			var status struct {
				CheckpointTS uint64 `json:"checkpoint_ts"`
			}
			if body, err := callHTTP(ctx, http.MethodGet, statusURL, ""); err == nil && json.Unmarshal([]byte(body), &status) == nil {
				checkpoint.Store(status.CheckpointTS)
			}
		}
	}()
	return &checkpoint
}

// readAll joins the files below a directory. One that cannot be read counts as empty.
func readAll(dir string) string {
	var all strings.Builder
	filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		all.Write(content)
		return nil
	})
	return all.String()
}
