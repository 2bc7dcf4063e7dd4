package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/child"
)

const ycsbThreads = 32

// ycsbProcess is a running tests/clients/ycsb, whose workload.go has the protocol.
type ycsbProcess struct {
	*child.Process
	orders, replies *os.File
}

func startYCSB(api string) realStarter {
	return func(ctx context.Context, seat realSeat) (realClient, error) {
		if seat.options.ycsbDriver == "" {
			return realClient{}, errors.New("--ycsb names no program")
		}
		// A table is a prefix. One for each thread spreads them over the regions, and lets none conflict.
		arguments := []string{"--workload", seat.address, api}
		for thread := range ycsbThreads {
			arguments = append(arguments, string(cluster.Key(thread%realRegions, fmt.Sprint("ycsb-", api, "-", thread))))
		}
		y, err := launchYCSB(exec.Command(seat.options.ycsbDriver, arguments...))
		if err != nil {
			return realClient{}, err
		}
		seat.onClose(y.close)
		stopWatching := context.AfterFunc(ctx, y.Kill)
		seat.onClose(func() { stopWatching() })
		if seat.addsData {
			_, err = y.order("load", 0)
		}
		run := func(duration time.Duration) (sample, error) { return y.order(duration.String(), duration) }
		return realClient{load: run, pid: y.PID()}, err
	}
}

func launchYCSB(command *exec.Cmd) (*ycsbProcess, error) {
	ordersOut, ordersIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ordersOut.Close()
	repliesOut, repliesIn, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, ordersIn.Close())
	}
	defer repliesIn.Close()
	command.Stdin, command.ExtraFiles = ordersOut, []*os.File{repliesIn}
	process, err := child.Start(command)
	if err != nil {
		return nil, errors.Join(err, ordersIn.Close(), repliesOut.Close())
	}
	return &ycsbProcess{process, ordersIn, repliesOut}, nil
}

func (y *ycsbProcess) order(line string, expected time.Duration) (sample, error) {
	defer time.AfterFunc(expected+realPatience, y.Kill).Stop()
	fmt.Fprintln(y.orders, line) // If it has ended, the read fails too.
	var reply struct {
		Latencies []time.Duration
		Elapsed   time.Duration
	}
	if err := json.NewDecoder(y.replies).Decode(&reply); err != nil {
		return sample{}, fmt.Errorf("go-ycsb gave no answer: %w\n%s", err, y.Output())
	}
	return sample{latencies: reply.Latencies, elapsed: reply.Elapsed}, nil
}

func (y *ycsbProcess) close() {
	y.Kill()
	y.orders.Close()
	y.replies.Close()
}
