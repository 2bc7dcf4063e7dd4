package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/pingcap/kvproto/pkg/tikvpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
	"tikv-sidecar/tests/harness/wait"
	"tikv-sidecar/tests/harness/wire"
	"tikv-sidecar/tests/testbed"
	"tikv-sidecar/tests/workload"
)

const (
	busyReadsPerSecond = 20_000
	busyLength         = 15 * time.Second
	busyRegions        = 60
	busyPeriod         = 2 * time.Millisecond
	busyPatience       = 5 * time.Second
)

var errUnanswered = errors.New("no answer")

// busyReaders send each read once, on bare streams. At this rate client-go would take the cores that
// the stores need, and it would hide a failure behind its retry.
type busyReaders struct {
	keys       [][]byte
	contexts   []kvrpcpb.Context // By region, as are the keys.
	snapshot   uint64
	streams    map[uint64]tikvpb.Tikv_BatchCommandsClient
	regions    []int // By request id, as are the operations.
	operations []workload.Operation
}

// measureBusyReaders begins snapshot reads and point gets in turn, however many are still open. Each
// is timed from when it was due, so a machine that cannot keep up does not hide that.
func measureBusyReaders(ctx context.Context, path string, figures recorder) error {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	return withRig(cluster.Config{Stores: testbed.Stores, Regions: busyRegions}, path, func(r rig) error {
		reading, stop := context.WithCancel(ctx)
		defer stop()
		client := wire.New(r.pdAddrs[0], r.cluster.ID)
		defer client.Close()
		b, err := newBusyReaders(reading, r, client)
		if err != nil {
			return err
		}
		start := b.plan()
		var receivers sync.WaitGroup
		for _, stream := range b.streams {
			receivers.Go(func() { b.receive(stream) })
		}
		defer time.AfterFunc(leadIn, func() { r.cluster.Store(illStore).SetFaults(cluster.Faults{PointReadsBlock: true}) }).Stop()
		err = b.send(ctx)
		figures.add("reads_per_s", float64(len(b.operations))/time.Since(start).Seconds())
		err = errors.Join(err, wait.Sleep(ctx, busyPatience))
		stop()
		receivers.Wait()
		for _, kind := range steerable {
			felt := workload.Summarise(b.operations, "", kind, start.Add(leadIn))
			figures.add(metricOf(kind, "over_1s"), float64(felt.Suffered))
			figures.add(metricOf(kind, "failed"), float64(felt.Failed))
			figures.add(metricOf(kind, "p99_ms"), milliseconds(felt.P99))
			figures.add(metricOf(kind, "worst_ms"), milliseconds(felt.Worst))
			figures.add(metricOf(kind, "clear_s"), felt.ClearAfter.Seconds())
		}
		return err
	})
}

func newBusyReaders(ctx context.Context, r rig, client *wire.Client) (*busyReaders, error) {
	b := &busyReaders{streams: map[uint64]tikvpb.Tikv_BatchCommandsClient{}}
	for region := range busyRegions {
		key := cluster.Key(region, "key")
		b.keys = append(b.keys, key)
		b.contexts = append(b.contexts, r.cluster.RequestContext(key, r.cluster.RegionOf(key).Leader.StoreId))
	}
	writer, err := clients.NewTxn(r.pdAddrs)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if err := forEach(b.keys, func(key []byte) error { return commit(ctx, writer, key) }); err != nil {
		return nil, err
	}
	if b.snapshot, err = writer.GetTimestamp(ctx); err != nil {
		return nil, err
	}
	for _, store := range r.cluster.Stores() {
		addr, err := client.StoreAddr(ctx, store.ID)
		if err != nil {
			return nil, err
		}
		if b.streams[store.ID], err = tikvpb.NewTikvClient(client.Conn(addr)).BatchCommands(ctx); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// plan returns when the first read is due.
func (b *busyReaders) plan() time.Time {
	b.operations = make([]workload.Operation, (leadIn+busyLength)/time.Second*busyReadsPerSecond)
	start := time.Now()
	for i := range b.operations {
		b.regions = append(b.regions, rand.IntN(busyRegions))
		b.operations[i] = workload.Operation{
			Kind: steerable[i%len(steerable)], Began: start.Add(time.Duration(i) * time.Second / busyReadsPerSecond),
			Took: leadIn + busyLength + busyPatience, Err: errUnanswered,
		}
	}
	return start
}

func (b *busyReaders) send(ctx context.Context) error {
	for next := 0; next < len(b.operations); {
		batches := map[uint64]*tikvpb.BatchCommandsRequest{}
		for store := range b.streams {
			batches[store] = &tikvpb.BatchCommandsRequest{}
		}
		for now := time.Now(); next < len(b.operations) && b.operations[next].Began.Before(now); next++ {
			region := b.regions[next]
			get := &kvrpcpb.GetRequest{Context: &b.contexts[region], Key: b.keys[region], Version: math.MaxUint64}
			if b.operations[next].Kind == workload.Snapshot {
				get.Version = b.snapshot
			}
			batch := batches[get.Context.Peer.StoreId]
			batch.RequestIds = append(batch.RequestIds, uint64(next))
			batch.Requests = append(batch.Requests, &tikvpb.BatchCommandsRequest_Request{Cmd: &tikvpb.BatchCommandsRequest_Request_Get{Get: get}})
		}
		for store, batch := range batches {
			if err := b.streams[store].Send(batch); err != nil {
				return err
			}
		}
		if err := wait.Sleep(ctx, busyPeriod); err != nil {
			return err
		}
	}
	return nil
}

func (b *busyReaders) receive(stream tikvpb.Tikv_BatchCommandsClient) {
	for batch, err := stream.Recv(); err == nil; batch, err = stream.Recv() {
		for i, id := range batch.RequestIds {
			op, got := &b.operations[id], batch.Responses[i].GetGet()
			op.Took, op.Err = time.Since(op.Began), checkValue(b.keys[b.regions[id]], got.GetValue(), nil)
			if got.GetRegionError() != nil {
				op.Err = fmt.Errorf("%v", got.RegionError)
			}
		}
	}
}
