// Package cli makes the commands read their arguments and fail alike.
package cli

import (
	"flag"
	"fmt"
	"os"
)

// Parse accepts flags before, between and after the other arguments, and returns those others.
func Parse(flags *flag.FlagSet, arguments []string) (names []string, err error) {
	for {
		if err := flags.Parse(arguments); err != nil || flags.NArg() == 0 {
			return names, err
		}
		names, arguments = append(names, flags.Arg(0)), flags.Args()[1:]
	}
}

// Program is the name that begins a command's error messages.
type Program string

// ExitOn ends the program with status 1, unless the error is nil.
func (p Program) ExitOn(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p, err)
		os.Exit(1)
	}
}

// ExitOnMisuse ends the program with status 2, unless the error is nil. The usage may be nil.
func (p Program) ExitOnMisuse(err error, printUsage func()) {
	if err == nil {
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", p, err)
	if printUsage != nil {
		printUsage()
	}
	os.Exit(2)
}
