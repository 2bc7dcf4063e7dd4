package cdc

import "time"

// limiter allows one action for each interval, and a burst after a rest.
type limiter struct {
	interval time.Duration
	burst    int
	next     time.Time
}

// reserve returns how long the next action must wait.
func (l *limiter) reserve() time.Duration {
	if earliest := time.Now().Add(-time.Duration(l.burst) * l.interval); l.next.Before(earliest) {
		l.next = earliest
	}
	l.next = l.next.Add(l.interval)
	return time.Until(l.next)
}
