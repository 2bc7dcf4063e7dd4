package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOptionsThatWork(t *testing.T) {
	for line, want := range map[string]options{
		"": {}, "--keep": {keep: true}, "cdc": {name: cdcDemo}, "watch": {name: watchDemo},
		"--real tiup": {binaries: "tiup"}, "--real=bin": {binaries: "bin"},
	} {
		got, err := parseOptions(strings.Fields(line))
		require.NoError(t, err, line)
		require.Equal(t, want, got, line)
	}
}

func TestOptionsThatCannotWorkAreRefusedWithTheReason(t *testing.T) {
	for line, reason := range map[string]string{
		"--real bin --keep": "out of reach of your client",
		"watch --real bin":  "out of reach of your browser",
		"--real bin cdc":    "need the simulator",
		"--real=":           "takes a directory",
		"--real":            "needs an argument",
		"cdc --keep":        "--keep does not go with cdc",
		"cdc watch":         `no demo "cdc watch"`,
	} {
		_, err := parseOptions(strings.Fields(line))
		require.ErrorContains(t, err, reason, line)
	}
}
