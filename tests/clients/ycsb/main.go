// Command ycsb runs the requests of ../driver.go with go-ycsb's TiKV binding, at its default
// settings. It is a module of its own, so that it gets the client-go of 2022 that go-ycsb names.
// For the benchmark it runs a workload of go-ycsb's own: see workload.go.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	_ "github.com/pingcap/go-ycsb/db/tikv"
	"github.com/pingcap/go-ycsb/pkg/ycsb"
	tikverr "github.com/tikv/client-go/v2/error"
)

const field = "field0"

var errUnsupported = errors.New("go-ycsb has no such call")

type row = map[string][]byte

type database interface {
	ycsb.DB
	ycsb.BatchDB
}

func main() {
	if len(os.Args) > 3 && os.Args[1] == workloadFlag {
		if err := serveWorkload(os.Args[2], os.Args[3], os.Args[4:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	databases := map[string]database{}
	for _, api := range []string{"raw", "txn"} {
		settings := map[string]string{"tikv.pd": strings.Join(os.Args[1:], ","), "tikv.type": api}
		db, err := ycsb.GetDBCreator("tikv").Create(properties.LoadMap(settings))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		databases[api] = db.(database)
	}
	requests := bufio.NewScanner(os.Stdin)
	requests.Buffer(nil, 16<<20)
	for requests.Scan() {
		words := strings.Fields(requests.Text())
		go func() {
			rows, err := run(context.Background(), databases[words[1]], words[2], words[3:])
			fmt.Println(words[0], describe(rows, err))
		}()
	}
}

func run(ctx context.Context, db database, verb string, args []string) ([]row, error) {
	if db == nil {
		return nil, errUnsupported
	}
	table, key := splitKey(args[0])
	switch verb {
	case "get":
		found, err := db.Read(ctx, table, key, nil)
		return []row{found}, err
	case "batch-get":
		return batchGet(ctx, db, args)
	case "scan":
		limit, err := strconv.Atoi(args[2])
		if err != nil {
			return nil, err
		}
		return db.Scan(ctx, table, key, limit, nil)
	case "put":
		return nil, db.Insert(ctx, table, key, row{field: []byte(args[1])})
	case "batch-put":
		return nil, batchPut(ctx, db, args)
	case "delete":
		return nil, db.Delete(ctx, table, key)
	}
	return nil, errUnsupported
}

// splitKey undoes the way in which go-ycsb joins a table and a key.
func splitKey(joined string) (table, key string) {
	table, key, _ = strings.Cut(joined, ":")
	return table, key
}

// batchGet makes a call for each table, as does batchPut, since go-ycsb's batches span no tables.
func batchGet(ctx context.Context, db database, args []string) (rows []row, err error) {
	keys := map[string][]string{}
	for _, joined := range args {
		table, key := splitKey(joined)
		keys[table] = append(keys[table], key)
	}
	for table := range keys {
		found, err := db.BatchRead(ctx, table, keys[table], nil)
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}

func batchPut(ctx context.Context, db database, args []string) error {
	keys, rows := map[string][]string{}, map[string][]row{}
	for i := 0; i < len(args); i += 2 {
		table, key := splitKey(args[i])
		keys[table] = append(keys[table], key)
		rows[table] = append(rows[table], row{field: []byte(args[i+1])})
	}
	for table := range keys {
		if err := db.BatchInsert(ctx, table, keys[table], rows[table]); err != nil {
			return err
		}
	}
	return nil
}

func describe(rows []row, err error) string {
	switch {
	case errors.Is(err, errUnsupported):
		return "unsupported"
	case tikverr.IsErrorUndetermined(err):
		return fmt.Sprintf("undetermined %q", err)
	case err != nil:
		return fmt.Sprintf("error %q", err)
	}
	words := []string{"ok"}
	for _, found := range rows {
		if found != nil {
			words = append(words, string(found[field]))
		}
	}
	return strings.Join(words, " ")
}
