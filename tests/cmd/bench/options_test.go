package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFlagsMayFollowCases(t *testing.T) {
	parsed, err := parseOptions([]string{"stream-1", "--json", "out.json", "unary-1", "--paths", "nginx"}, io.Discard)
	require.NoError(t, err)
	require.Equal(t, []string{"unary-1", "stream-1"}, namesOf(parsed.cases))
	require.Equal(t, []string{"nginx"}, namesOf(parsed.paths))
	require.Equal(t, "out.json", parsed.jsonFile)
}

func TestUnknownCaseListsTheChoices(t *testing.T) {
	_, err := parseOptions([]string{"unary-2"}, io.Discard)
	require.ErrorContains(t, err, `unknown case "unary-2"; choose from unary-1, `)
}

func TestRealServersHaveCasesPathsAndDefaultsOfTheirOwn(t *testing.T) {
	parsed, err := parseOptions([]string{"--real", "bin", "--rounds", "15"}, io.Discard)
	require.NoError(t, err)
	require.Equal(t, namesOf(realCases), namesOf(parsed.cases))
	require.Equal(t, []string{"direct", "sidecar"}, namesOf(parsed.paths))
	require.Equal(t, 15, parsed.rounds)
	require.Equal(t, realDuration, parsed.duration)

	_, err = parseOptions([]string{"--real", "bin", "--paths", "nginx"}, io.Discard)
	require.ErrorContains(t, err, `unknown path "nginx"`)
}
