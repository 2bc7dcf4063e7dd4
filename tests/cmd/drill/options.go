package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"tikv-sidecar/tests/cmd/internal/cli"
	"tikv-sidecar/tests/testbed"
)

var scenarioRate = flag.Int("rate", 12, "")

type options struct {
	cases                     []drillCase
	binaries                  string // Empty for the simulator.
	jsonPath, chartPath, path string
	once, verbose             bool
}

func parseOptions(flags *flag.FlagSet, arguments []string) (o options, err error) {
	flags.Func("real", "", func(binaries string) error {
		if o.binaries = binaries; binaries == "" {
			return errors.New("it needs a directory, or tiup")
		}
		_, noTiKV := testbed.FindProgram(binaries, "tikv-server")
		_, noPD := testbed.FindProgram(binaries, "pd-server")
		return errors.Join(noTiKV, noPD)
	})
	flags.StringVar(&o.jsonPath, "json", "", "")
	flags.StringVar(&o.chartPath, "chart", "", "")
	flags.StringVar(&o.path, "path", "", "")
	flags.BoolVar(&o.once, "once", false, "")
	flags.BoolVar(&o.verbose, "verbose", false, "")
	names, err := cli.Parse(flags, arguments)
	if err != nil {
		return o, err
	}
	if *scenarioRate < 1 {
		return o, errors.New("--rate must be at least 1")
	}
	if !slices.Contains([]string{"", directPath, tunedPath, killedPath, sidecarPath}, o.path) {
		return o, fmt.Errorf("no path %q", o.path)
	}
	if o.cases, err = selectCases(names, o.binaries); err != nil {
		return o, err
	}
	if o.chartPath != "" && (len(names) != 1 || o.cases[0].scenario == nil) {
		return o, errors.New("--chart needs one case, of those that run side by side")
	}
	return o, nil
}

// selectCases may return two for a name, since a few scenarios have a sweep on the simulator too.
func selectCases(names []string, binaries string) (selected []drillCase, err error) {
	usual := slices.Concat(scenarioCases, simulatorCases)
	if binaries != "" {
		usual = append(slices.Clone(scenarioCases), realHistoryCase(binaries))
	}
	if len(names) == 0 {
		return usual, nil
	}
	others := append(slices.Clone(simulatorCases), soakCase) // The soak is too long to run unasked.
	for _, name := range names {
		isOther := func(c drillCase) bool { return c.name != name }
		matches := slices.DeleteFunc(slices.Clone(usual), isOther)
		if len(matches) == 0 {
			matches = slices.DeleteFunc(slices.Clone(others), isOther)
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("no case %q", name)
		}
		selected = append(selected, matches...)
	}
	return selected, nil
}

func printUsage() {
	fmt.Fprintln(os.Stderr, `usage: drill [FLAG...] [CASE...]

  --real DIR       run on the tikv-server and pd-server in DIR; with "tiup", on those that TiUP has
  --json FILE      also write one JSON line per figure
  --chart FILE     draw one case's latencies over time, as SVG
  --path PATH      measure only direct, tuned, direct-killed or sidecar
  --once           do not repeat a case that misses a target
  --verbose        print the sidecar's log, and each operation that was slow
  --rate NUMBER    operations a second of each kind side by side, in place of 12
  --seed NUMBER    for the case history, in place of a random one
  --duration TIME  for the case soak, in place of 30m
  --faults REGEXP  for the case alerts, only the faults that match

It exits with 1 if a target is missed. All cases but the soak run by default.`)
	for _, group := range []struct {
		title string
		cases []drillCase
	}{
		{"Three clients side by side, on either cluster", scenarioCases},
		{"On the simulator, and history on either cluster", append(slices.Clone(simulatorCases), soakCase)},
	} {
		fmt.Fprintf(os.Stderr, "\n%s:\n", group.title)
		for _, c := range group.cases {
			fmt.Fprintf(os.Stderr, "  %-25s%s\n", c.name, c.summary)
		}
	}
}
