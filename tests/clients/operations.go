package clients

import (
	"context"
	"errors"
	"strings"
	"time"
)

// settleTime lets a client finish what it does in the background, such as committing secondary keys.
const settleTime = 200 * time.Millisecond

// commonSteps spans three regions on as many stores, starting at the given one.
func commonSteps(api string, region int) []step {
	a, b, c := key(region, "a"), key(region+1, "b"), key(region+2, "c")
	end, missing := key(region+2, "z"), key(region+1, "missing")
	large := strings.Repeat("x", 1<<20)
	return []step{
		do(api, "get", a),
		do(api, "put", a, "0"),
		do(api, "get", a).expect("0"),
		do(api, "batch-put", a, "1", b, "2", c, "3"),
		do(api, "batch-get", a, b, missing, c).expect("1", "2", "3"),
		do(api, "scan", a, end, "3").expect("1", "2", "3"),
		do(api, "delete", b),
		do(api, "get", b),
		do(api, "put", b, large),
		do(api, "get", b).expect(large),
	}
}

// scripts returns sequences of steps on keys of their own.
func scripts() [][]step {
	swapped, first, last := key(12, "swapped"), key(13, "first"), key(14, "last")
	return [][]step{
		commonSteps("raw", 1),
		commonSteps("txn", 4),
		commonSteps("pessimistic", 7),
		{
			do("raw", "put", swapped, "old"),
			do("raw", "swap", swapped, "other", "new").expect("false"),
			do("raw", "swap", swapped, "old", "new").expect("true"),
			do("raw", "get", swapped).expect("new"),
		},
		{
			do("raw", "batch-put", first, "1", last, "2"),
			do("raw", "delete-range", first, last),
			do("raw", "batch-get", first, last).expect("2"),
		},
	}
}

// follow returns how many steps passed. A client skips the rest of a script at the first call that it
// lacks.
func (d *driver) follow(ctx context.Context, scripts ...[]step) (passed int, err error) {
	for _, script := range scripts {
		for _, s := range script {
			if err := d.take(ctx, s); errors.Is(err, errUnsupported) {
				break
			} else if err != nil {
				return passed, err
			}
			passed++
		}
	}
	return passed, nil
}

// runOperations runs the scripts, and then reads through a cache that a split and a moved leader
// have made stale.
func runOperations(ctx context.Context, r rig) error {
	if err := r.awaitClient(ctx, len(r.cluster.Stores())); err != nil {
		return err
	}
	passed, err := r.follow(ctx, scripts()...)
	if err != nil {
		return err
	}
	time.Sleep(settleTime)
	if err := r.cluster.Split([]byte(key(4, "m"))); err != nil {
		return err
	}
	r.cluster.Store(r.cluster.RegionOf([]byte(key(1, "a"))).Leader.GetStoreId()).MoveLeaders()
	stale, err := r.follow(ctx, []step{do("txn", "get", key(4, "a")).expect("1"), do("raw", "get", key(1, "a")).expect("1")})
	r.add("passed_ops", passed+stale)
	return err
}
