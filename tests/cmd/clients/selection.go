package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"tikv-sidecar/tests/clients"
)

var (
	libraries = []string{"python", "rust", "java", "ycsb"}
	allPaths  = []string{clients.Direct, clients.Sidecar}
)

type selection struct{ clients, cases, paths []string }

func printUsage() {
	fmt.Fprintf(os.Stderr, "usage: ./dev drill clients [--real DIR|tiup] [--json FILE] [client...] [case...] [path...]\n\n"+
		"All of a kind run unless some are named.\n\nPaths: %s\n\nOn the simulated cluster: %s\n",
		strings.Join(allPaths, ", "), strings.Join(libraries, ", "))
	for _, c := range clients.Cases {
		fmt.Fprintf(os.Stderr, "  %-19s%s\n", c.Name, c.Summary)
	}
	fmt.Fprintf(os.Stderr, "\nOn the real servers in DIR: %s\n", strings.Join(clients.RealClients(), ", "))
	for _, c := range clients.RealCases {
		fmt.Fprintf(os.Stderr, "  %-19s%s\n", c.Name, c.Summary)
	}
}

func offered(isReal bool) selection {
	all := selection{clients: libraries, paths: allPaths}
	if !isReal {
		for _, c := range clients.Cases {
			all.cases = append(all.cases, c.Name)
		}
		return all
	}
	all.clients = clients.RealClients()
	for _, c := range clients.RealCases {
		all.cases = append(all.cases, c.Name)
	}
	return all
}

// narrow keeps the selection's own order, in which direct comes before the path that is set against it.
func (s selection) narrow(names []string) (selection, error) {
	for _, name := range names {
		if !slices.Contains(slices.Concat(s.clients, s.cases, s.paths), name) {
			return s, fmt.Errorf("no client, case or path %q on this kind of cluster", name)
		}
	}
	namedOrAll := func(all []string) []string {
		if named := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !slices.Contains(names, name) }); len(named) > 0 {
			return named
		}
		return all
	}
	return selection{namedOrAll(s.clients), namedOrAll(s.cases), namedOrAll(s.paths)}, nil
}
