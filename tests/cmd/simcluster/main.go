// Command simcluster runs the simulated TiKV cluster, and takes commands on standard input.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/cluster/console"
	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/harness"
)

const program cli.Program = "simcluster"

func main() {
	var config cluster.Config
	flag.IntVar(&config.Stores, "stores", 5, "number of stores")
	flag.IntVar(&config.PDMembers, "pd-members", 3, "number of PD members")
	flag.IntVar(&config.Regions, "regions", 100, "number of regions")
	flag.DurationVar(&config.ElectionTimeout, "election-timeout", 900*time.Millisecond, "how long followers go on naming a dead leader")
	flag.DurationVar(&config.HeartbeatDelay, "pd-delay", 100*time.Millisecond, "how late PD learns of a change")
	tikvTimeouts := flag.Bool("tikv-timeouts", false, "use TiKV's and PD's own timeouts, in place of --election-timeout and --pd-delay")
	flag.Parse()
	if flag.NArg() > 0 {
		program.ExitOnMisuse(fmt.Errorf("unexpected argument %q", flag.Arg(0)), nil)
	}
	if *tikvTimeouts {
		config = config.WithTiKVTimeouts()
	}
	program.ExitOn(run(config))
}

func run(config cluster.Config) error {
	ctx, stop := harness.UntilInterrupted()
	defer stop()
	c, err := cluster.Start(config)
	if err != nil {
		return err
	}
	defer c.Close()
	fmt.Printf("A simulated TiKV cluster is running. To put the sidecar in front of it:\n\n")
	fmt.Printf("  build/tikv-sidecar --pd %s --state-dir \"$(mktemp -d)\"\n\n", strings.Join(c.PDAddrs(), ","))
	fmt.Println("Type help for the commands, and quit or Ctrl-C to stop.")
	console.Console{Cluster: c, Out: os.Stdout}.Serve(ctx, os.Stdin)
	return nil
}
