package clients

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"tikv-sidecar/tests/testbed"
)

// The tables for which TiDB dials each store, by its address or by its status address.
var clusterTables = []string{"cluster_info", "cluster_config", "cluster_hardware", "cluster_load", "cluster_systeminfo"}

// checkClusterTables counts each table's TiKV rows, and changes a setting of every store.
func (s *seat) checkClusterTables(ctx context.Context, db *sql.DB) error {
	session, err := db.Conn(ctx) // Warnings belong to a session.
	if err != nil {
		return err
	}
	defer session.Close()
	// TiDB makes a warning of a store that it cannot reach.
	count := func(query string, counts ...any) error {
		if err := session.QueryRowContext(ctx, query).Scan(counts...); err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		var level, code, message string
		if err := session.QueryRowContext(ctx, "SHOW WARNINGS").Scan(&level, &code, &message); !errors.Is(err, sql.ErrNoRows) {
			return errors.Join(fmt.Errorf("%s: %s", query, message), err)
		}
		return nil
	}
	s.tableRows = map[string]int{}
	for _, table := range clusterTables {
		var rows, stores int
		if err := count("SELECT COUNT(*), COUNT(DISTINCT instance) FROM information_schema."+table+" WHERE type = 'tikv'", &rows, &stores); err != nil {
			return err
		}
		if stores != testbed.Stores {
			return fmt.Errorf("%s has rows of %d stores", table, stores)
		}
		s.tableRows[table] = rows
	}
	// The stores log to no file, so they are searched and have no lines.
	if err := count(`SELECT COUNT(*) FROM information_schema.cluster_log
		WHERE type = 'tikv' AND message LIKE '%' AND time > '2020-01-01' AND time < '2100-01-01'`, new(int)); err != nil {
		return err
	}
	return s.checkSetConfig(ctx, session)
}

func (s *seat) checkSetConfig(ctx context.Context, session *sql.Conn) error {
	const setting = "split.qps-threshold"
	value := map[string]int{Direct: 3001, Sidecar: 3002}[s.path]
	if _, err := session.ExecContext(ctx, fmt.Sprintf("SET CONFIG tikv `%s` = %d", setting, value)); err != nil {
		return err
	}
	rows, err := session.QueryContext(ctx, fmt.Sprintf("SHOW CONFIG WHERE type = 'tikv' AND name = '%s' AND value = %d", setting, value))
	if err != nil {
		return err
	}
	defer rows.Close()
	changed := 0
	for rows.Next() {
		changed++
	}
	if changed != testbed.Stores {
		return errors.Join(fmt.Errorf("SET CONFIG has reached %d stores", changed), rows.Err())
	}
	return nil
}
