package harness

import (
	"context"
	"os/signal"
	"syscall"
)

// UntilInterrupted returns a context that ends on Ctrl-C, on SIGTERM and when the terminal goes
// away, so that a program can stop its children and delete its files first.
func UntilInterrupted() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}
