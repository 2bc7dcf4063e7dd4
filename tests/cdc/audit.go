package cdc

import (
	"context"
	"fmt"
)

// Audit sets what a client has received against what was committed.
type Audit struct {
	Committed, Lost int
	Violations      []string // Invented changes are among them.
}

// Audit stops the writer, and lets the client catch up with it.
func (c *Client) Audit(ctx context.Context, writer *Writer) (Audit, error) {
	committed, err := writer.Stop()
	if err == nil {
		err = c.WaitResolved(ctx, writer.cluster.Now())
	}
	return c.audit(committed), err
}

func (l *ledger) audit(committed []Change) Audit {
	audit := Audit{Committed: len(committed), Violations: l.Violations()}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, change := range committed {
		if l.changes[change] == nil {
			audit.Lost++
		}
	}
	if invented := len(l.changes) - (audit.Committed - audit.Lost); invented > 0 {
		audit.Violations = append(audit.Violations, fmt.Sprintf("got %d changes that nobody committed", invented))
	}
	return audit
}
