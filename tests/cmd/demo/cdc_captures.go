package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tikv-sidecar/tests/capture"
	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wait"
)

const (
	captureTTL       = 5 // Half of TiCDC's, since the outage must outlast it.
	captureDemoLimit = time.Minute
)

func playCaptures(ctx context.Context, c *cluster.Cluster, sides [2]side) error {
	ctx, cancel := context.WithTimeout(ctx, captureDemoLimit)
	defer cancel()
	fmt.Printf("\n2. Two TiCDC 4.0 processes are listed in PD's etcd, under leases of %d s.\n\n", captureTTL)
	watcher, err := capture.Watch(ctx, c.PDAddrs())
	if err != nil {
		return err
	}
	defer watcher.Close()
	var processes []*capture.Process
	for i, side := range sides {
		address := fmt.Sprintf("127.0.0.1:%d", 8300+i)
		process := capture.Start(capture.Config{PD: side.pdAddrs, Name: side.name, Address: address, TTL: captureTTL})
		defer process.Kill()
		if _, err := process.WaitRegistered(ctx); err != nil {
			return err
		}
		processes = append(processes, process)
	}
	before, err := watcher.CatchUp(ctx)
	if err != nil {
		return err
	}
	printCaptureRow("revision", sides[0].name, sides[1].name)
	printCaptureList(before.Latest(), sides)

	fmt.Println(">>> all PD members are killed, until both processes have given up their leases")
	c.StopPD()
	for _, process := range processes {
		if err := process.WaitSessionLost(ctx); err != nil {
			return err
		}
	}
	if err := c.StartPD(); err != nil {
		return err
	}
	fmt.Println(">>> PD is back, and etcd has given the old leases a new term")
	err = wait.Until(ctx, "just the new captures are listed", func() bool {
		list := watcher.History().Latest()
		return len(list.Entries) == len(processes) && list.Has(processes[0].Latest().Key) && list.Has(processes[1].Latest().Key) &&
			processes[0].Latest().IsRegistered() && processes[1].Latest().IsRegistered()
	})
	if err != nil {
		return err
	}
	history := watcher.History()
	for _, list := range history[len(before):] {
		printCaptureList(list, sides)
	}
	fmt.Println()
	for _, side := range sides {
		haunted := 0
		for _, list := range history {
			if slices.ContainsFunc(list.Ghosts(), func(ghost capture.Entry) bool { return ghost.Process == side.name }) {
				haunted++
			}
		}
		fmt.Printf("%-16s listed beside its own ghost in %d revisions\n", side.name+":", haunted)
	}
	return nil
}

func printCaptureRow(revision any, direct, proxied string) {
	fmt.Printf("%8v  %-28s  %s\n", revision, direct, proxied)
}

func printCaptureList(list capture.List, sides [2]side) {
	var cells [2]string
	for i, side := range sides {
		var ids []string
		for _, entry := range list.Entries {
			if entry.Process != side.name {
				continue
			}
			id := entry.ID[:8]
			if slices.Contains(list.Ghosts(), entry) {
				id += " (GHOST)"
			}
			ids = append(ids, id)
		}
		cells[i] = cmp.Or(strings.Join(ids, ", "), "-")
	}
	printCaptureRow(list.Revision, cells[0], cells[1])
}
