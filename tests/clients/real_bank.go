package clients

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

const (
	accountsPerRegion = 20
	openingBalance    = 100
)

// bank is a table of accounts. Each transfer has two of its own, in neighbouring regions, so that
// none waits for another's locks.
type bank struct {
	db    *sql.DB
	table string
	note  func(serial int) string
}

func accountsOf(serial int) (from, to int) {
	slot := 2 * (serial / loadRegions)
	return serial%loadRegions*accountsPerRegion + slot, (serial+1)%loadRegions*accountsPerRegion + slot + 1
}

func (b bank) create(ctx context.Context) error {
	var rows []string
	for id := range loadRegions * accountsPerRegion {
		rows = append(rows, fmt.Sprintf("(%d, %d, '')", id, openingBalance))
	}
	_, err := b.db.ExecContext(ctx, "CREATE TABLE "+b.table+" (id INT PRIMARY KEY, balance INT, note VARCHAR(64))")
	if err == nil {
		_, err = b.db.ExecContext(ctx, "INSERT INTO "+b.table+" VALUES "+strings.Join(rows, ", "))
	}
	return err
}

// transfer moves 1 between the serial's accounts. It does nothing if that has been done.
func (b bank) transfer(ctx context.Context, serial int) error {
	txn, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer txn.Rollback()
	from, to := accountsOf(serial)
	for _, change := range [][2]int{{from, -1}, {to, 1}} {
		update := "UPDATE " + b.table + " SET balance = balance + ?, note = ? WHERE id = ? AND note = ''"
		if _, err := txn.ExecContext(ctx, update, change[1], b.note(serial), change[0]); err != nil {
			return err
		}
	}
	return txn.Commit()
}

func (b bank) checkTransfer(ctx context.Context, serial int) error {
	_, to := accountsOf(serial)
	return b.expect(ctx, openingBalance+1, fmt.Sprintf("SELECT balance FROM %s WHERE id = %d", b.table, to))
}

func (b bank) checkSum(ctx context.Context, _ int) error {
	return b.expect(ctx, loadRegions*accountsPerRegion*openingBalance, "SELECT SUM(balance) FROM "+b.table)
}

func (b bank) expect(ctx context.Context, want int, query string) error {
	var got int
	err := b.db.QueryRowContext(ctx, query).Scan(&got)
	if errors.Is(err, sql.ErrNoRows) || err == nil && got != want {
		return fmt.Errorf("%s: %w: got %d, want %d", query, errWrongAnswer, got, want)
	}
	return err
}
