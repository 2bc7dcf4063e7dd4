package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"tikv-sidecar/tests/cmd/internal/cli"
)

type options struct {
	cases       []benchCase
	paths       []path
	jsonFile    string
	chartFile   string
	fromFile    string
	rounds      int
	duration    time.Duration
	workers     int
	connections int
}

// parseOptions accepts flags before, between and after the names of cases. Asked for help, it
// writes that to help and returns flag.ErrHelp.
func parseOptions(arguments []string, help io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.jsonFile, "json", "", "also write one JSON line per figure to `FILE`")
	flags.StringVar(&o.chartFile, "chart", "", "also draw the CPU figures as SVG in `FILE`")
	flags.StringVar(&o.fromFile, "from", "", "measure nothing, and take the figures from a `FILE` that --json wrote")
	pathNames := flags.String("paths", strings.Join(namesOf(paths), ","), "the `PATHS` to measure")
	other := flags.String("baseline", "", "also measure another `BINARY` of the sidecar, and compare the two")
	flags.IntVar(&o.rounds, "rounds", 15, "measurements of each path, of which the median is reported")
	flags.DurationVar(&o.duration, "duration", 300*time.Millisecond, "length of one measurement")
	flags.IntVar(&o.workers, "workers", 1, "worker threads or processes of every proxy")
	flags.IntVar(&o.connections, "connections", 4, "connections that the callers share")

	caseNames, err := cli.Parse(flags, arguments)
	if errors.Is(err, flag.ErrHelp) {
		writeHelp(help, flags)
	}
	if err != nil {
		return o, err
	}
	if o.rounds < 1 || o.duration <= 0 || o.workers < 1 || o.connections < 1 {
		return o, errors.New("--rounds, --duration, --workers and --connections must be positive")
	}
	if caseNames == nil {
		caseNames = namesOf(cases)
	}
	var caseErr, pathErr error
	o.cases, caseErr = pick("case", cases, caseNames)
	o.paths, pathErr = pick("path", paths, strings.Split(*pathNames, ","))
	if *other != "" {
		o.paths = append(o.paths, baseline(*other))
	}
	return o, errors.Join(caseErr, pathErr)
}

func writeHelp(out io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(out, "Usage: ./dev bench [FLAGS] [CASE...]\n\nCases (all by default):\n")
	for _, c := range cases {
		fmt.Fprintf(out, "  %-15s%s\n", c.name, c.summary)
	}
	fmt.Fprint(out, "\nFlags:\n")
	flags.SetOutput(out)
	flags.PrintDefaults()
}

// pick returns the named items, once each and in the order of all.
func pick[T fmt.Stringer](kind string, all []T, names []string) ([]T, error) {
	known := namesOf(all)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown %s %q; choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool {
		return !slices.Contains(names, item.String())
	}), nil
}

func namesOf[T fmt.Stringer](items []T) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return names
}
