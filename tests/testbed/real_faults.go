package testbed

import (
	"context"
	"fmt"
	"net/http"
	"syscall"

	"tikv-sidecar/tests/harness"
)

var failpoints = map[Fault]struct{ name, action string }{
	RaftStalled:         {"begin_raft_poller", "pause"},
	ReadPoolHung:        {"before-storage-check-memory-locks", "pause"},
	CoprocessorPoolHung: {"copr_batch_initial_size", "pause"},
	WritesThrottled:     {"txn_scheduler_busy", "30%return"},
	ReadsSlow:           {"point_getter_get", "30%sleep(300)"},
	DiskSlow:            {"raft_before_save", "sleep(700)"},
	ApplyHung:           {"on_handle_apply", "pause"},
}

type storeFault struct {
	store int
	fault Fault
}

func (r *realServers) Supports(fault Fault) error {
	if failpoint, needed := failpoints[fault]; needed && !r.hasFailpoints {
		return fmt.Errorf("%w: it needs the failpoint %s, and this tikv-server was built without failpoints",
			harness.ErrUnavailable, failpoint.name)
	}
	return nil
}

func (r *realServers) Strike(store int, fault Fault) error {
	ctx := context.Background() // The HTTP client has a limit of its own.
	switch fault {
	case Killed:
		r.stores[store-1].kill()
		return nil
	case Frozen:
		return r.stores[store-1].signal(syscall.SIGSTOP)
	case DiskSlow:
		// Otherwise the store applies entries before it has written them, which hides the failpoint.
		if err := r.askStore(ctx, store, http.MethodPost, "/config", `{"raftstore.max-apply-unpersisted-log-limit": "0"}`); err != nil {
			return err
		}
	}
	if err := r.Supports(fault); err != nil {
		return err
	}
	r.struck.Store(storeFault{store, fault}, true)
	return r.askStore(ctx, store, http.MethodPut, "/fail/"+failpoints[fault].name, failpoints[fault].action)
}

func (r *realServers) Heal(ctx context.Context, store int) error {
	s := r.stores[store-1]
	if err := s.signal(syscall.SIGCONT); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	for fault := range failpoints {
		if err := r.Lift(ctx, store, fault); err != nil {
			return err
		}
	}
	return nil
}

func (r *realServers) Lift(ctx context.Context, store int, fault Fault) error {
	if _, struck := r.struck.LoadAndDelete(storeFault{store, fault}); !struck {
		return nil
	}
	return r.askStore(ctx, store, http.MethodDelete, "/fail/"+failpoints[fault].name, "")
}

func (r *realServers) askStore(ctx context.Context, store int, method, path, body string) error {
	return r.call(ctx, method, statusAddr(store)+path, body, nil)
}
