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
