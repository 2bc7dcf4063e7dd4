package main

import (
	"encoding/binary"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// pace sends as many times as the channel holds, a period apart and each once it has come, and then
// closes it. It uses the kernel's timer: Go's sleeps a whole millisecond when the process is idle,
// which would make bursts of even arrivals.
func pace(due chan<- time.Time, period time.Duration) error {
	defer close(due)
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	timer := os.NewFile(uintptr(descriptor), "timer")
	defer timer.Close()
	interval := unix.NsecToTimespec(int64(period))
	at := time.Now()
	if err := unix.TimerfdSettime(descriptor, 0, &unix.ItimerSpec{Value: interval, Interval: interval}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	for left := uint64(cap(due)); left > 0; {
		if _, err := timer.Read(expirations[:]); err != nil {
			return err
		}
		for range min(left, binary.NativeEndian.Uint64(expirations[:])) {
			at, left = at.Add(period), left-1
			due <- at
		}
	}
	return nil
}
