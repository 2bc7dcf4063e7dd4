package main

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"tikv-sidecar/tests/harness"
)

// usage is what a process and its descendants have used.
type usage struct {
	cpu      time.Duration // User and system time, of every thread there has been.
	rssBytes int
}

// usageOf reads the usage of the process tree under root. A root of zero uses nothing.
func usageOf(root int) (usage, error) {
	var total usage
	if root == 0 {
		return total, nil
	}
	children, err := childrenByParent()
	if err != nil {
		return total, err
	}
	for pending := []int{root}; len(pending) > 0; pending = pending[1:] {
		pid := pending[0]
		pending = append(pending, children[pid]...)
		cpu, err := cpuTime(pid)
		if err != nil {
			return total, fmt.Errorf("CPU time of process %d: %w", pid, err)
		}
		rss, err := harness.ResidentBytes(pid)
		if err != nil {
			return total, fmt.Errorf("memory of process %d: %w", pid, err)
		}
		total.cpu += cpu
		total.rssBytes += rss
	}
	return total, nil
}

// cpuTime reads the scheduler's count in nanoseconds, where /proc/PID/stat has ticks of 10 ms.
func cpuTime(pid int) (time.Duration, error) {
	// This is the id that clock_getcpuclockid(3) returns on Linux.
	const schedulerClock = 2
	clock := int32(^pid<<3 | schedulerClock)
	var now unix.Timespec
	err := unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano()), err
}

func childrenByParent() (map[int][]int, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			continue // It has ended since the listing.
		}
		// The state and the parent follow the name, which is in parentheses and may hold anything.
		var state string
		var parent int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	return children, nil
}
