package main

import (
	"fmt"
	"os"
	"time"
)

// A meter names the processes whose CPU time a path is charged.
type meter struct {
	proxy           int // The root of a tree, or zero.
	clients, stores []int
}

// spent is what a meter counted.
type spent struct {
	proxyCPU, clientCPU, storeCPU time.Duration
	rssBytes                      int // The proxy's, at the end.
}

// meter counts this process, where the callers are, and any others as the client.
func (e *entrance) meter(otherClients ...int) meter {
	return meter{proxy: e.pid, clients: append([]int{os.Getpid()}, otherClients...), stores: e.backend}
}

// during reads the proxy first and last, or the search for its children would count as the client's work.
func (m meter) during(work func() error) (spent, error) {
	proxyBefore, err := usageOf(m.proxy)
	if err != nil {
		return spent{}, err
	}
	before, err := m.readEnds()
	if err != nil {
		return spent{}, err
	}
	if err := work(); err != nil {
		return spent{}, err
	}
	after, err := m.readEnds()
	if err != nil {
		return spent{}, err
	}
	proxyAfter, err := usageOf(m.proxy)
	return spent{
		proxyCPU: proxyAfter.cpu - proxyBefore.cpu, rssBytes: proxyAfter.rssBytes,
		clientCPU: after.clientCPU - before.clientCPU, storeCPU: after.storeCPU - before.storeCPU,
	}, err
}

func (m meter) readEnds() (sofar spent, err error) {
	if sofar.clientCPU, err = summedCPUTime(m.clients); err == nil {
		sofar.storeCPU, err = summedCPUTime(m.stores)
	}
	return sofar, err
}

func summedCPUTime(pids []int) (total time.Duration, err error) {
	for _, pid := range pids {
		cpu, err := cpuTime(pid)
		if err != nil {
			return 0, fmt.Errorf("CPU time of process %d: %w", pid, err)
		}
		total += cpu
	}
	return total, nil
}
