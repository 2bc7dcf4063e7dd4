package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"tikv-sidecar/tests/stub"
)

// warmUp is long enough for upstream connections to open and for buffers to reach their size.
const warmUp = 200 * time.Millisecond

// clientWindowBytes is what client-go sets, for streams and connections alike.
const clientWindowBytes = 128 << 20

// A sample is one measurement of one workload on one path.
type sample struct {
	latencies []time.Duration // Sorted, one for each operation.
	elapsed   time.Duration
	proxyCPU  time.Duration
	rssBytes  int
}

func measure(ctx context.Context, workload workload, proxy *server, options options) (sample, error) {
	// A timer rather than a deadline, which would be sent along: client-go's streams have none.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(options.duration+patience, cancel).Stop()

	conns := make([]*grpc.ClientConn, min(options.connections, workload.callers))
	for i := range conns {
		conn, err := stub.Dial(proxy.address,
			grpc.WithInitialWindowSize(clientWindowBytes), grpc.WithInitialConnWindowSize(clientWindowBytes))
		if err != nil {
			return sample{}, err
		}
		defer conn.Close()
		conns[i] = conn
	}
	callers := make([]operation, workload.callers)
	for i := range callers {
		var err error
		if callers[i], err = workload.newCaller(ctx, conns[i%len(conns)]); err != nil {
			return sample{}, err
		}
	}
	if _, err := drive(callers, warmUp); err != nil {
		return sample{}, err
	}

	// No operation is in flight at either reading, so the CPU time is that of whole operations.
	before, err := usageOf(proxy.pid)
	if err != nil {
		return sample{}, err
	}
	result, err := drive(callers, options.duration)
	if err != nil {
		return sample{}, err
	}
	after, err := usageOf(proxy.pid)
	result.proxyCPU, result.rssBytes = after.cpu-before.cpu, after.rssBytes
	return result, err
}

// drive has every caller repeat its operation until the duration is over, and at least once.
func drive(callers []operation, duration time.Duration) (sample, error) {
	latencies := make([][]time.Duration, len(callers))
	errs := make([]error, len(callers))
	var running sync.WaitGroup
	start := time.Now()
	for i, operate := range callers {
		running.Go(func() { latencies[i], errs[i] = repeat(operate, start.Add(duration)) })
	}
	running.Wait()
	result := sample{elapsed: time.Since(start), latencies: slices.Concat(latencies...)}
	slices.Sort(result.latencies)
	for _, err := range errs {
		if err != nil {
			return sample{}, err
		}
	}
	return result, nil
}

func repeat(operate operation, end time.Time) ([]time.Duration, error) {
	var latencies []time.Duration
	for began := time.Now(); ; {
		if err := operate(); err != nil {
			return nil, err
		}
		now := time.Now()
		latencies = append(latencies, now.Sub(began))
		if now.After(end) {
			return latencies, nil
		}
		began = now
	}
}
