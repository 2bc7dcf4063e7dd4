package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/tikv"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/clients"
)

const (
	// Each client has a region cache of its own, so they disagree about leaders.
	rawClients          = 2
	callersPerRegister  = 4
	operationsPerRawKey = 200 // Short histories keep the check fast.
	rawTimeout          = 2 * time.Second
	impatientOneIn      = 4
)

// registers is the raw workload: in each region, a few callers read and write one key.
type registers struct {
	run      *run
	clients  []*rawkv.Client
	attempts attemptLog
}

func newRegisters(r *run) (*registers, error) {
	w := &registers{run: r, attempts: attemptLog{began: time.Now(), inDoubt: &r.inDoubt, byKey: map[string][]attempt{}}}
	for range rawClients {
		client, err := clients.NewRaw(r.pdAddrs())
		if err != nil {
			w.close()
			return nil, err
		}
		// rawkv ignores the interceptors of a context, so this one goes around its connections.
		rawkv.ClientProbe{Client: client}.SetRPCClient(attemptInterceptor{r.behindRelay(tikv.NewRPCClient()), &w.attempts})
		w.clients = append(w.clients, client)
	}
	return w, nil
}

func (w *registers) close() {
	for _, client := range w.clients {
		client.Close()
	}
}

func (w *registers) callers() (callers []caller) {
	for region := range w.run.regions {
		var turns atomic.Int64
		for i := range callersPerRegister {
			callers = append(callers, w.caller(w.clients[i%rawClients], region, &turns))
		}
	}
	return callers
}

func (w *registers) caller(client *rawkv.Client, region int, turns *atomic.Int64) caller {
	var lastSeen []byte
	return func(ctx context.Context, random *rand.Rand) (err error) {
		timeout := rawTimeout
		if random.IntN(impatientOneIn) == 0 {
			timeout = w.run.impatientTimeout
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		turn := turns.Add(1)
		key, unique := cluster.Key(region, fmt.Sprint(turn/operationsPerRawKey)), fmt.Append(nil, turn)
		switch roll := random.IntN(10); {
		case random.Float64() < w.run.rawReadShare:
			lastSeen, err = client.Get(ctx, key)
		case roll < 5:
			err = client.Put(ctx, key, unique)
		case roll < 9:
			lastSeen, _, err = client.CompareAndSwap(ctx, key, lastSeen, unique)
		default:
			err = client.Delete(ctx, key)
		}
		return err
	}
}

func (w *registers) check() error {
	for key, attempts := range w.attempts.byKey {
		if ok, err := isLinearizable(attempts); err != nil {
			return fmt.Errorf("raw key %s: %w", key, err)
		} else if !ok {
			w.run.violate(fmt.Sprintf("raw key %s is not linearizable:\n%s", key, describe(attempts)))
		}
	}
	return nil
}
