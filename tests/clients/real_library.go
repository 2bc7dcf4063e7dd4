package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"tikv-sidecar/tests/testbed"
)

// startLibrary gives a driver raw and transactional entries to write and read.
func (s *seat) startLibrary(ctx context.Context) error {
	d, err := startDriver(s.programs[s.name], s.pdAddrs, s.tls)
	if err != nil {
		return err
	}
	s.showLogOnClose("the driver", d.process.Output)
	s.onClose(d.close)
	if err := d.awaitClient(ctx, testbed.Stores); err != nil {
		return err
	}
	if s.isHealthy {
		passed, err := d.follow(ctx, scripts()...)
		fmt.Fprintf(os.Stderr, "  %d scripted calls passed\n", passed)
		// The next client needs the scripts' keys empty.
		if err := errors.Join(err, d.insist(ctx, deletions(scripts())...)); err != nil {
			return err
		}
	}
	for _, api := range []string{"raw", "txn"} {
		err := s.addEntries(ctx, api, &entries{
			put: func(ctx context.Context, serial int) error {
				return d.take(ctx, do(api, "put", s.entryKey(api, serial), s.entryValue(api, serial)))
			},
			check: func(ctx context.Context, serial int) error {
				return d.take(ctx, do(api, "get", s.entryKey(api, serial)).expect(s.entryValue(api, serial)))
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// deletions returns a step for each key that the scripts put.
func deletions(scripts [][]step) (steps []step) {
	seen := map[string]bool{}
	for _, s := range slices.Concat(scripts...) {
		words := strings.Fields(s.request)
		api := strings.Replace(words[0], "pessimistic", "txn", 1)
		for i := 2; i < len(words) && strings.HasSuffix(words[1], "put"); i += 2 {
			if !seen[words[i]] {
				seen[words[i]], steps = true, append(steps, do(api, "delete", words[i]))
			}
		}
	}
	return steps
}
