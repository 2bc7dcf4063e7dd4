package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"tikv-sidecar/tests/clients"
)

var (
	allClients = []string{"python", "rust", "java", "ycsb"}
	allPaths   = []string{clients.Direct, clients.Sidecar}
)

type selection struct {
	clients, paths []string
	cases          []clients.Case
}

func printUsage() {
	fmt.Fprintf(os.Stderr, "usage: ./dev drill clients [--json FILE] [client...] [case...] [path...]\n\n"+
		"All of a kind run unless some are named.\n\nClients: %s\nPaths: %s\nCases:\n",
		strings.Join(allClients, ", "), strings.Join(allPaths, ", "))
	for _, c := range clients.Cases {
		fmt.Fprintf(os.Stderr, "  %-13s%s\n", c.Name, c.Summary)
	}
}

func choose(names []string) (chosen selection, err error) {
	for _, name := range names {
		caseIndex := slices.IndexFunc(clients.Cases, func(c clients.Case) bool { return c.Name == name })
		switch {
		case caseIndex >= 0:
			chosen.cases = append(chosen.cases, clients.Cases[caseIndex])
		case slices.Contains(allClients, name):
			chosen.clients = append(chosen.clients, name)
		case slices.Contains(allPaths, name):
			chosen.paths = append(chosen.paths, name)
		default:
			return chosen, fmt.Errorf("no client, case or path %q", name)
		}
	}
	return selection{orAll(chosen.clients, allClients), orAll(chosen.paths, allPaths), orAll(chosen.cases, clients.Cases)}, nil
}

func orAll[T any](named, all []T) []T {
	if len(named) == 0 {
		return all
	}
	return named
}
