package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"tikv-sidecar/tests/harness/child"
	"tikv-sidecar/tests/harness/ports"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/testbed"
)

const (
	tidbSessions = 32
	tidbRows     = 100 * realRegions
)

func startTiDB(ctx context.Context, seat realSeat) (realClient, error) {
	starting, cancel := context.WithTimeout(ctx, realPatience)
	defer cancel()
	db, pid, err := launchTiDB(starting, seat)
	if err == nil && seat.addsData {
		err = createTable(starting, db, seat.options.cluster)
	}
	callers := make([]operation, tidbSessions)
	for i := 0; i < len(callers) && err == nil; i++ {
		callers[i], err = pointSelects(ctx, db, seat)
	}
	return realClient{pid: pid, load: func(duration time.Duration) (sample, error) { return drive(callers, duration) }}, err
}

func launchTiDB(ctx context.Context, seat realSeat) (_ *sql.DB, pid int, err error) {
	program, err := testbed.FindProgram(seat.options.binaries, "tidb-server")
	if err != nil {
		return nil, 0, err
	}
	block, err := ports.Reserve()
	if err != nil {
		return nil, 0, err
	}
	seat.onClose(block.Release)
	directory, err := os.MkdirTemp("", "tikv-sidecar-bench-")
	if err != nil {
		return nil, 0, err
	}
	seat.onClose(func() { os.RemoveAll(directory) })
	config := filepath.Join(directory, "tidb.toml")
	if err := os.WriteFile(config, []byte("enable-telemetry = false\n"), 0o600); err != nil {
		return nil, 0, err
	}
	process, err := child.Start(exec.Command(program, "--config="+config, "--store=tikv", "--path="+seat.address, "-L=warn",
		"--host=127.0.0.1", fmt.Sprint("-P=", block.Port(0)), "--status-host=127.0.0.1", fmt.Sprint("--status=", block.Port(1)),
		"--temp-dir="+directory, "--socket="+filepath.Join(directory, "tidb.sock"), "--log-slow-query="+filepath.Join(directory, "slow.log")))
	if err != nil {
		return nil, 0, err
	}
	seat.onClose(process.Kill)
	db, err := sql.Open("mysql", fmt.Sprintf("root@tcp(%s)/test?readTimeout=%v", block.Addr(0), realPatience))
	if err != nil {
		return nil, 0, err
	}
	seat.onClose(func() { db.Close() })
	ctx, cancel := process.WhileRunning(ctx)
	defer cancel()
	for err = db.PingContext(ctx); err != nil; err = db.PingContext(ctx) {
		if wait.Sleep(ctx, time.Second/4) != nil {
			return nil, 0, fmt.Errorf("tidb-server did not start: %w\n%s", err, process.Output())
		}
	}
	return db, process.PID(), nil
}

func rowText(id int) string { return fmt.Sprintf("%0*d", rowBytes, id) }

// createTable makes one whose regions are led by all stores alike.
func createTable(ctx context.Context, db *sql.DB, cluster *testbed.Cluster) error {
	var rows, boundaries []string
	for id := range tidbRows {
		rows = append(rows, fmt.Sprintf("(%d, '%s')", id, rowText(id)))
		if id > 0 && id%(tidbRows/realRegions) == 0 {
			boundaries = append(boundaries, fmt.Sprintf("(%d)", id))
		}
	}
	for _, statement := range []string{
		fmt.Sprintf("CREATE TABLE points (id INT PRIMARY KEY, c CHAR(%d) NOT NULL)", rowBytes),
		"INSERT INTO points VALUES " + strings.Join(rows, ", "),
		"SPLIT TABLE points BY " + strings.Join(boundaries, ", "),
	} {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.20s: %w", statement, err)
		}
	}
	leaders, err := cluster.Leaders()
	if err != nil {
		return err
	}
	defer leaders.Close()
	return leaders.Spread(ctx, 1, 2, 3)
}

// pointSelects is a session with the statement of sysbench's oltp_point_select.
func pointSelects(ctx context.Context, db *sql.DB, seat realSeat) (operation, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	seat.onClose(func() { conn.Close() })
	statement, err := conn.PrepareContext(ctx, "SELECT c FROM points WHERE id = ?")
	return func() error {
		var text string
		id := rand.N(tidbRows)
		err := statement.QueryRowContext(ctx, id).Scan(&text)
		if err == nil && text != rowText(id) {
			err = fmt.Errorf("row %d is %q", id, text)
		}
		return err
	}, err
}
