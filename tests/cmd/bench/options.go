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
	"tikv-sidecar/tests/testbed"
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
	rate        float64
	binaries    string // Of the real servers. Empty for stubs.
	ycsbDriver  string

	cluster *testbed.Cluster // Set while the real servers run.
}

// A real store is slower than a stub and has background work, so it needs longer samples.
const (
	realRounds   = 6
	realDuration = 2 * time.Second
)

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
	flags.IntVar(&o.rounds, "rounds", 15, fmt.Sprintf("measurements of each path, of which the median is reported; %d with --real", realRounds))
	flags.DurationVar(&o.duration, "duration", 300*time.Millisecond, fmt.Sprintf("length of one measurement; %v with --real", realDuration))
	flags.IntVar(&o.workers, "workers", 1, "worker threads or processes of every proxy")
	flags.IntVar(&o.connections, "connections", 0, "connections that the callers share, in place of 1 for unary calls and 4 for streams")
	flags.Float64Var(&o.rate, "rate", 0, "calls a second in fixed-rate, in place of half of saturation")
	flags.StringVar(&o.binaries, "real", "", "run the real cases, on the tikv-server, pd-server and tidb-server in `DIR`, or TiUP's with \"tiup\"")
	flags.StringVar(&o.ycsbDriver, "ycsb", "", "the `PROGRAM` built from tests/clients/ycsb, which ./dev supplies")

	caseNames, err := cli.Parse(flags, arguments)
	if errors.Is(err, flag.ErrHelp) {
		writeHelp(help, flags)
	}
	if err != nil {
		return o, err
	}
	if o.rounds < 1 || o.duration <= 0 || o.workers < 1 || o.connections < 0 || o.rate < 0 {
		return o, errors.New("--rounds, --duration, --workers, --connections and --rate must be positive")
	}
	cases, paths := cases, paths
	if o.binaries != "" {
		// A peer rewrites no address, and a real PD would send its clients round it.
		cases, paths = realCases, slices.DeleteFunc(slices.Clone(paths), path.isPeer)
		given := map[string]bool{}
		flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
		if !given["rounds"] {
			o.rounds = realRounds
		}
		if !given["duration"] {
			o.duration = realDuration
		}
		if !given["paths"] {
			*pathNames = strings.Join(namesOf(paths), ",")
		}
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
	fmt.Fprint(out, "\nCases with --real, directly and through the sidecar:\n")
	for _, c := range realCases {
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
