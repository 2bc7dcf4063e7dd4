package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCheckerOnAttemptsInSequence(t *testing.T) {
	put := func(value string) attempt { return attempt{action: write, value: value} }
	lostPut := func(value string) attempt { return attempt{action: write, value: value, inDoubt: true} }
	get := func(seen string) attempt { return attempt{action: read, seen: seen} }
	refusedPut := attempt{action: write, value: "b", refusal: "not leader"}
	lostSwap := attempt{action: swap, expected: "a", value: "b", inDoubt: true}
	for name, c := range map[string]struct {
		attempts []attempt
		legal    bool
	}{
		"a read sees the last write":          {[]attempt{put("a"), put("b"), get("b"), put(absent), get(absent)}, true},
		"a stale read":                        {[]attempt{put("a"), put("b"), get("a")}, false},
		"a value that nobody wrote":           {[]attempt{get("a")}, false},
		"a refused write stores nothing":      {[]attempt{put("a"), refusedPut, get("a")}, true},
		"a refused write applies":             {[]attempt{put("a"), refusedPut, get("b")}, false},
		"a lost write never applies":          {[]attempt{put("a"), lostPut("b"), get("a")}, true},
		"a lost write applies late":           {[]attempt{lostPut("a"), put("b"), get("b"), get("a")}, true},
		"a lost write applies twice":          {[]attempt{lostPut("a"), get("a"), put("b"), get("a")}, false},
		"a lost write and its resend":         {[]attempt{lostPut("a"), put("a"), get("a"), put("b"), get("a")}, true},
		"a read goes back in time":            {[]attempt{put("a"), lostPut("b"), get("b"), get("a")}, false},
		"a lost swap builds on a lost write":  {[]attempt{lostPut("a"), lostSwap, get("b")}, true},
		"a lost swap without its expectation": {[]attempt{put("c"), lostSwap, get("b")}, false},
		"a swap that failed stores nothing":   {[]attempt{put("c"), {action: swap, expected: "a", value: "b", seen: "c"}, get("b")}, false},
	} {
		for i := range c.attempts {
			c.attempts[i].sent, c.attempts[i].ended = time.Duration(2*i+1), time.Duration(2*i+2)
		}
		legal, err := isLinearizable(c.attempts)
		require.NoError(t, err)
		require.Equal(t, c.legal, legal, name)
	}
}
