package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"tikv-sidecar/tests/cmd/internal/cli"
)

const usage = `usage: demo [--keep]
       demo --real DIR|tiup
       demo cdc
       demo watch

  --keep  afterwards, leave the simulated cluster and the sidecar running until Ctrl-C
  --real  start the tikv-server and pd-server in DIR, or those that TiUP has installed
`

const (
	cdcDemo   = "cdc"
	watchDemo = "watch"
)

type options struct {
	name     string // Empty is the demo of the two clients.
	keep     bool
	binaries string // Empty is the simulator.
}

func parseOptions(arguments []string) (o options, err error) {
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.keep, "keep", false, "")
	flags.Func("real", "", func(value string) error {
		if o.binaries = value; value == "" {
			return errors.New("it takes a directory, or tiup")
		}
		return nil
	})
	names, err := cli.Parse(flags, arguments)
	if err != nil {
		return o, err
	}
	o.name = strings.Join(names, " ")
	return o, o.validate()
}

func (o options) validate() error {
	const unreachable = "real servers and their sidecar run in a network namespace of their own, out of reach of your"
	isReal := o.binaries != ""
	switch {
	case o.name != "" && o.name != cdcDemo && o.name != watchDemo:
		return fmt.Errorf("no demo %q", o.name)
	case o.keep && o.name != "":
		return fmt.Errorf("--keep does not go with %s", o.name)
	case isReal && o.keep:
		return fmt.Errorf("--real does not go with --keep: %s client", unreachable)
	case isReal && o.name == watchDemo:
		return fmt.Errorf("--real does not go with watch: %s browser and Prometheus", unreachable)
	case isReal && o.name == cdcDemo:
		return errors.New("--real does not go with cdc: its models of TiCDC need the simulator")
	}
	return nil
}
