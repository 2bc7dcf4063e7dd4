// Package console drives a simulated cluster by lines of text.
package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"tikv-sidecar/tests/cluster"
)

// Console runs commands against a cluster and prints what comes of them.
type Console struct {
	Cluster *cluster.Cluster
	Out     io.Writer
}

// Serve runs each line of the input until "quit" or the end of the context. The end of the input
// does not end it, so that the cluster can run in the background.
func (c Console) Serve(ctx context.Context, in io.Reader) {
	lines := make(chan string)
	go func() {
		for scanner := bufio.NewScanner(in); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case line := <-lines:
			if strings.TrimSpace(line) == "quit" {
				return
			}
			if err := c.Run(line); err != nil {
				fmt.Fprintln(c.Out, "error:", err)
			}
		}
	}
}

// Run runs one line.
func (c Console) Run(line string) error {
	words := strings.Fields(line)
	if len(words) == 0 {
		return nil
	}
	if words[0] == "help" {
		return c.printHelp()
	}
	for _, command := range commands {
		usage := strings.Fields(command.usage)
		if usage[0] != words[0] {
			continue
		}
		if len(usage) != len(words) {
			return fmt.Errorf("usage: %s", command.usage)
		}
		args, err := parseArguments(c.Cluster, usage[1:], words[1:])
		if err == nil {
			err = command.run(c, args)
		}
		if err == nil {
			fmt.Fprintln(c.Out, "ok")
		}
		return err
	}
	return fmt.Errorf("no command %q: try help", words[0])
}

func (c Console) printHelp() error {
	table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
	for _, command := range commands {
		fmt.Fprintf(table, "%s\t%s\n", command.usage, command.help)
	}
	fmt.Fprintln(table, "quit\tstop the cluster")
	return table.Flush()
}

func (c Console) printStatus() error {
	table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "server\taddress\tleaders\trequests\tstate")
	for _, member := range c.Cluster.PDMembers() {
		state := "follower"
		if !member.IsReachable() {
			state = "unreachable"
		} else if member == c.Cluster.PDLeader() {
			state = "leader"
		}
		calls := c.Cluster.CountPDCalls(cluster.PDCalls{Member: member.Name})
		fmt.Fprintf(table, "%s\t%s\t-\t%d\t%s\n", member.Name, member.Addr, calls, state)
	}
	for _, store := range c.Cluster.Stores() {
		requests := c.Cluster.CountRequests(cluster.Requests{Store: store.ID})
		fmt.Fprintf(table, "store %d\t%s\t%d\t%d\t%s\n", store.ID, store.Addr(), len(store.LedRegions()), requests, describe(store))
	}
	return table.Flush()
}
