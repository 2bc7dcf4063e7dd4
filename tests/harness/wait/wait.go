// Package wait sleeps and polls for as long as a context lasts.
package wait

import (
	"context"
	"fmt"
	"time"
)

// PollInterval is the pause between two looks at a condition.
const PollInterval = 10 * time.Millisecond

// Sleep returns the context's error if that has ended, whether or not it cut the sleep short.
func Sleep(ctx context.Context, duration time.Duration) error {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Until polls a condition. Its error says what was awaited.
func Until(ctx context.Context, what string, done func() bool) error {
	for !done() {
		if err := Sleep(ctx, PollInterval); err != nil {
			return fmt.Errorf("gave up waiting (%s): %w", what, err)
		}
	}
	return nil
}
