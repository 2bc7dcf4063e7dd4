package cdc

import (
	"bytes"
	"testing"
	"time"

	"github.com/pingcap/kvproto/pkg/cdcpb"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wire"
)

const mebibyte = 1 << 20

func TestASlowConsumerHoldsBackOnlyItsOwnFeed(t *testing.T) {
	const writes = 64
	onBothPaths(t, cluster.Config{}, func(e *env) {
		region := e.cluster.RegionOf(key)
		store, _ := e.dialStore(illStore)
		var feeds [2]*feed // On one connection.
		for i := range feeds {
			f, err := e.openFeedOn(store, multiplexing)
			e.NoError(err)
			feeds[i] = f.subscribe(1, region)
		}
		fast, slow := feeds[0], feeds[1]
		value := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, mebibyte/4) }
		requireWrite := func(f *feed, i int) {
			e.True(bytes.Equal(value(i), f.nextRow().Value))
			e.Equal(cdcpb.Event_COMMIT, f.nextRow().Type)
		}
		for i := range writes {
			e.commit(key, value(i))
			requireWrite(fast, i)
		}
		fast.waitResolved(region, e.cluster.Now())
		// A feed that is not being read must not be taken for a silent one.
		e.Empty(fast.eventsWithin(6 * time.Second))
		upstreams := e.ill().Feeds()
		e.Less(min(upstreams[0].SentBytes, upstreams[1].SentBytes), writes*mebibyte/4, "the store is held back")
		for i := range writes {
			requireWrite(slow, i)
		}
		slow.waitResolved(region, e.cluster.Now())
	})
}

// The report is tikv/tikv#19610.
func TestASubscriberThatStallsAndDiesLeavesNothingBehind(t *testing.T) {
	onBothPaths(t, cluster.Config{}, func(e *env) {
		const subscriptions, writes = 256, 4 // Of 1 MiB, so 1 GiB is on offer.
		f := e.openFeed(illStore, multiplexing).subscribeOften(e.cluster.RegionOf(key), subscriptions)
		resident := func() int {
			if e.isDirect() {
				return 0
			}
			size, err := harness.ResidentBytes(e.sidecar.PID())
			e.NoError(err)
			return size
		}
		before := resident()
		for range writes {
			e.commit(key, make([]byte, mebibyte))
		}
		addr, err := e.wire.StoreAddr(e.ctx, illStore)
		e.NoError(err)
		for range 100 {
			response, err := e.wire.Send(e.ctx, addr, wire.Batch, wire.RawGet(e.cluster.RequestContext(key, illStore), key))
			e.NoError(err)
			regionError, _ := response.GetRegionError()
			e.Nil(regionError)
			time.Sleep(quietTime / 50)
		}
		e.Less(e.ill().Feeds()[0].SentBytes, 64*mebibyte)
		e.Less(resident()-before, 64*mebibyte)
		f.close()
		e.waitUntil("the store has no feed", func() bool { return len(e.ill().Feeds()) == 0 })
	})
}
