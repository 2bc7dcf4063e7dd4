package clients

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tikv-sidecar/tests/harness/wait"
)

// startTiCDC runs a TiCDC cluster of one capture, with a changefeed from a bank to CSV files.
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
	awaitPast := func(ctx context.Context, ts uint64) error { return awaitCheckpoint(ctx, feeds+"/drill/status", ts) }
	s.addCheckpoint(awaitPast)
	s.addRows(b.transfer, func(serial int) bool { return countInFiles(sink, `"`+b.note(serial)+`"`) >= 2 })
	return awaitPast(ctx, timestampNow())
}

func awaitCheckpoint(ctx context.Context, statusURL string, ts uint64) error {
	for {
		var status struct {
			CheckpointTS uint64 `json:"checkpoint_ts"`
		}
		body, err := callHTTP(ctx, http.MethodGet, statusURL, "")
		if err == nil {
			err = json.Unmarshal([]byte(body), &status)
		}
		if status.CheckpointTS > ts {
			return nil
		}
		if wait.Sleep(ctx, time.Second/4) != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// countInFiles takes a file that cannot be read to be empty.
func countInFiles(dir, text string) (count int) {
	filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		count += strings.Count(string(content), text)
		return nil
	})
	return count
}
