package restart

import (
	"bytes"
	"context"
	"fmt"

	"tikv-sidecar/tests/cluster"
)

// operation is what one caller repeats.
type operation func(ctx context.Context, round int) error

// repeatedWrite is client-go's own doing when a reply is lost, since it then sends the write again.
type repeatedWrite struct{ error }

// writeOnce runs a raw write, and asks the cluster how often that was applied.
func (l *Load) writeOnce(command string, key []byte, write func() error) error {
	before := l.cluster.TimesApplied(command, key)
	if err := write(); err != nil {
		return fmt.Errorf("%s of %s: %w", command, key, err)
	}
	times := l.cluster.TimesApplied(command, key) - before
	if times == 1 {
		return nil
	}
	err := fmt.Errorf("%s of %s was applied %d times", command, key, times)
	if times > 1 {
		return repeatedWrite{err}
	}
	return err
}

func expectValue(key, want, got []byte, err error) error {
	if err != nil {
		return fmt.Errorf("read of %s: %w", key, err)
	}
	if !bytes.Equal(want, got) {
		return fmt.Errorf("%s holds %q, not %q", key, got, want)
	}
	return nil
}

// puts writes a new value, and reads it back.
func (l *Load) puts(region int) operation {
	key := cluster.Key(region, "put")
	return func(ctx context.Context, round int) error {
		value := fmt.Append(nil, round)
		if err := l.writeOnce("RawPut", key, func() error { return l.raw.Put(ctx, key, value) }); err != nil {
			return err
		}
		got, err := l.raw.Get(ctx, key)
		return expectValue(key, value, got, err)
	}
}

// counter swaps each round's number for the next.
func (l *Load) counter(region int) operation {
	key := cluster.Key(region, "counter")
	var current []byte
	return func(ctx context.Context, round int) error {
		expected, next := current, fmt.Append(nil, round)
		var swapped bool
		err := l.writeOnce("RawCompareAndSwap", key, func() (err error) {
			current, swapped, err = l.raw.CompareAndSwap(ctx, key, expected, next)
			return err
		})
		if swapped {
			current = next
		} else if err == nil {
			err = fmt.Errorf("%s holds %q, not %q", key, current, expected)
		}
		return err
	}
}

// transactions reads the two keys of its last commit, and writes two more. They are new ones, since
// the mock storage slows with each version of a key.
func (l *Load) transactions(regions [2]int, async bool) operation {
	var committed [][]byte
	return func(ctx context.Context, round int) error {
		txn, err := l.txn.Begin()
		if err != nil {
			return fmt.Errorf("begin: %w", err)
		}
		defer txn.Rollback()
		txn.SetEnableAsyncCommit(async)
		txn.SetEnable1PC(false)
		for _, key := range committed {
			entry, err := txn.Get(ctx, key)
			if err := expectValue(key, key, entry.Value, err); err != nil {
				return err
			}
		}
		var keys [][]byte
		for _, region := range regions {
			key := cluster.Key(region, fmt.Sprintf("txn-%d-%t-%d", regions[0], async, round))
			if err := txn.Set(key, key); err != nil {
				return err
			}
			keys = append(keys, key)
		}
		if err := txn.Commit(ctx); err != nil {
			return fmt.Errorf("commit of %s: %w", keys[0], err)
		}
		committed = keys
		return nil
	}
}
