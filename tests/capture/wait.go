package capture

import (
	"context"
	"fmt"
	"time"
)

// sleep reports false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// WaitUntil polls a condition for as long as the context lasts.
func WaitUntil(ctx context.Context, what string, done func() bool) error {
	for !done() {
		if !sleep(ctx, pollInterval) {
			return fmt.Errorf("waiting until %s: %w", what, ctx.Err())
		}
	}
	return nil
}
