package main

import (
	"fmt"
	"os"
)

// interleave gives every contender a turn in each round, and starts each round with the next one, so
// that a change in the machine's speed falls on all of them alike. It returns each one's samples.
func interleave(caseName string, rounds, contenders int, measure func(contender int) (sample, error)) ([]series, error) {
	fmt.Fprintf(os.Stderr, "%s: measuring\n", caseName)
	all := make([]series, contenders)
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % contenders
			sample, err := measure(i)
			if err != nil {
				return nil, err
			}
			all[i] = append(all[i], readingOf(sample))
		}
	}
	return all, nil
}
