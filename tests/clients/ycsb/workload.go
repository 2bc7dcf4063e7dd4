package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/magiconair/properties"
	"github.com/pingcap/go-ycsb/pkg/prop"
	_ "github.com/pingcap/go-ycsb/pkg/workload"
	"github.com/pingcap/go-ycsb/pkg/ycsb"
	"golang.org/x/sync/errgroup"
)

// With the arguments --workload PD API TABLE..., this program runs go-ycsb's workload B, with a thread
// for each table. Each line of its input is "load" or a duration to run for. It answers with a result
// in JSON on descriptor 3, since client-go logs to standard output, and ends at the first error.
const workloadFlag = "--workload"

const recordsPerTable = 20

// result keeps every latency. go-ycsb's own runner prints only rounded summaries, and cannot pause.
type result struct {
	Latencies []time.Duration
	Elapsed   time.Duration
}

type thread struct {
	workload ycsb.Workload
	ctx      context.Context
	db       ycsb.DB
}

func serveWorkload(pd, api string, tables []string) error {
	db, err := ycsb.GetDBCreator("tikv").Create(properties.LoadMap(map[string]string{"tikv.pd": pd, "tikv.type": api}))
	if err != nil {
		return err
	}
	var threads []thread
	for i, table := range tables {
		workload, err := ycsb.GetWorkloadCreator("core").Create(properties.LoadMap(map[string]string{
			prop.TableName: table, prop.RecordCount: fmt.Sprint(recordsPerTable),
			prop.ReadProportion: "0.95", prop.UpdateProportion: "0.05",
		}))
		if err != nil {
			return err
		}
		threads = append(threads, thread{workload, workload.InitThread(context.Background(), i, len(tables)), checkedDB{db}})
	}
	replies := json.NewEncoder(os.NewFile(3, "replies"))
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		done, err := obey(orders.Text(), threads)
		if err == nil {
			err = replies.Encode(done)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func obey(order string, threads []thread) (result, error) {
	start, work := time.Now(), thread.load
	if order != "load" {
		duration, err := time.ParseDuration(order)
		if err != nil {
			return result{}, err
		}
		work = func(t thread) ([]time.Duration, error) { return t.runUntil(start.Add(duration)) }
	}
	latencies := make([][]time.Duration, len(threads))
	var running errgroup.Group
	for i, t := range threads {
		running.Go(func() (err error) {
			latencies[i], err = work(t)
			return err
		})
	}
	err := running.Wait()
	return result{slices.Concat(latencies...), time.Since(start)}, err
}

func (t thread) load() (_ []time.Duration, err error) {
	for i := 0; i < recordsPerTable && err == nil; i++ {
		err = t.workload.DoInsert(t.ctx, t.db)
	}
	return nil, err
}

func (t thread) runUntil(end time.Time) (latencies []time.Duration, err error) {
	for began := time.Now(); ; {
		if err := t.workload.DoTransaction(t.ctx, t.db); err != nil {
			return nil, err
		}
		now := time.Now()
		if latencies = append(latencies, now.Sub(began)); now.After(end) {
			return latencies, nil
		}
		began = now
	}
}

// checkedDB fails a read that finds less than a record, which go-ycsb counts as a success.
type checkedDB struct{ ycsb.DB }

func (db checkedDB) Read(ctx context.Context, table, key string, fields []string) (row, error) {
	found, err := db.DB.Read(ctx, table, key, fields)
	if err == nil && len(found) != len(fields) {
		err = fmt.Errorf("%s of %s has %d fields, not %d", key, table, len(found), len(fields))
	}
	return found, err
}
