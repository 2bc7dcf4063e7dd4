package cdc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	routerSlots  = 16
	routerTick   = 100 * time.Millisecond
	maxScansEach = 40 // Regions of one address that are sent but not initialized.
)

// LegacyFloor is how long a Legacy client's router takes to let out regions that failed together.
func LegacyFloor(regions int) time.Duration { return time.Duration(regions) * routerTick / routerSlots }

// router stands between a table's regions and its one sender. A region that finds no room waits for
// a tick, and each tick fills the slots only once.
type router struct {
	slots   chan attempt
	engaged *atomic.Bool // Until it is, parked regions leave as soon as there is room.

	mu       sync.Mutex
	scanning map[string]int
	parked   map[string][]attempt
}

func newRouter(engaged *atomic.Bool) *router {
	return &router{engaged: engaged, slots: make(chan attempt, routerSlots), scanning: map[string]int{}, parked: map[string][]attempt{}}
}

func (r *router) add(a attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if addr := a.route.Addr; r.room(addr) > 0 {
		r.slots <- a
	} else {
		r.parked[addr] = append(r.parked[addr], a)
	}
}

// countScan adds to the number of an address's regions that are sent but not initialized.
func (r *router) countScan(addr string, change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scanning[addr] += change
	if !r.engaged.Load() {
		r.unpark()
	}
}

func (r *router) tickUntilDone(ctx context.Context) {
	ticker := time.NewTicker(routerTick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			r.mu.Lock()
			r.unpark()
			r.mu.Unlock()
		}
	}
}

func (r *router) unpark() {
	for addr, parked := range r.parked {
		leaving := max(0, min(len(parked), r.room(addr)))
		for _, a := range parked[:leaving] {
			r.slots <- a
		}
		r.parked[addr] = parked[leaving:]
	}
}

func (r *router) room(addr string) int {
	return min(maxScansEach-r.scanning[addr], routerSlots-len(r.slots))
}
