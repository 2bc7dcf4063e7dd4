package clients

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/go-sql-driver/mysql"

	"tikv-sidecar/tests/testbed"
)

func (s *seat) startTiDB(ctx context.Context) error {
	b, err := s.openBank(ctx)
	if err == nil {
		_, err = s.addBanking(ctx, b)
	}
	return err
}

// addBanking adds sums, point reads and transfers, and returns the last.
func (s *seat) addBanking(ctx context.Context, b bank) (*entries, error) {
	s.addOperation("sum", b.checkSum)
	s.audits = append(s.audits, func(ctx context.Context) error { return persist(ctx, b.checkSum, 0) })
	transfers := &entries{put: b.transfer, check: b.checkTransfer}
	return transfers, s.addEntries(ctx, "account", transfers)
}

// openBank starts a TiDB server, and makes a bank in it whose leaders are spread over the stores.
func (s *seat) openBank(ctx context.Context) (b bank, err error) {
	b = bank{table: s.name + "_" + s.path, note: func(serial int) string { return s.entryValue("transfer", serial) }}
	if b.db, err = sql.Open("mysql", "root@tcp("+s.ports.Addr(0)+")/test?interpolateParams=true"); err != nil {
		return b, err
	}
	s.closers = append(s.closers, b.db.Close)
	config := filepath.Join(s.dir, "tidb.toml")
	if err := os.WriteFile(config, []byte("enable-telemetry = false\n"), 0o600); err != nil {
		return b, err
	}
	err = s.serve(ctx, func() error { return b.db.PingContext(ctx) }, "tidb-server", "--config="+config,
		"--store=tikv", "--path="+strings.Join(s.pdAddrs, ","), "--temp-dir="+s.dir,
		"--host=127.0.0.1", fmt.Sprint("-P=", s.ports.Port(0)), "--status-host=127.0.0.1", fmt.Sprint("--status=", s.ports.Port(1)),
		"--socket="+filepath.Join(s.dir, "tidb.sock"), "--log-slow-query="+filepath.Join(s.dir, "slow.log"))
	if err == nil && s.isHealthy {
		err = s.checkClusterTables(ctx, b.db)
	}
	if err == nil {
		err = b.create(ctx)
	}
	if err != nil {
		return b, err
	}
	var boundaries []string
	for region := 1; region < loadRegions; region++ {
		boundaries = append(boundaries, fmt.Sprintf("(%d)", region*accountsPerRegion))
	}
	if _, err := b.db.ExecContext(ctx, "SPLIT TABLE "+b.table+" BY "+strings.Join(boundaries, ", ")); err != nil {
		return b, err
	}
	return b, persist(ctx, func(ctx context.Context, _ int) error { return s.placeLeaders(ctx, b) }, 0)
}

// placeLeaders asks PD to move each misplaced leader, and returns nil once there is none.
func (s *seat) placeLeaders(ctx context.Context, b bank) error {
	rows, err := b.db.QueryContext(ctx, `SELECT region_id, store_id
		FROM information_schema.tikv_region_status JOIN information_schema.tikv_region_peers USING (region_id)
		WHERE db_name = 'test' AND table_name = ? AND is_leader ORDER BY start_key`, b.table)
	if err != nil {
		return err
	}
	defer rows.Close()
	placed := 0
	for i := 0; rows.Next(); i++ {
		var region, leader uint64
		if err := rows.Scan(&region, &leader); err != nil {
			return err
		}
		if store := i%testbed.Stores + 1; leader == s.cluster.StoreID(store) {
			placed++
		} else if err := s.cluster.TransferLeader(ctx, region, store); err != nil {
			return err
		}
	}
	if placed < loadRegions {
		return errors.Join(fmt.Errorf("%d of %d leaders are in place", placed, loadRegions), rows.Err())
	}
	return nil
}
