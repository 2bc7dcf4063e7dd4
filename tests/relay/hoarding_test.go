package relay

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/stub"
)

const hoardLimit = 64 << 20

// hoard sends unary reads on new connections, reads no reply, and returns the most that was buffered.
func (r *rig) hoard(ctx context.Context, t *testing.T, connections, reads, valueBytes int) (peak int) {
	e := rawGetExchange(noise(0, valueBytes))
	var answered atomic.Int64
	r.handle(e.method, func(stream grpc.ServerStream) error {
		defer answered.Add(1)
		return stream.SendMsg(e.response)
	})
	for range connections {
		// grpc-go would take the first 64 KiB of each reply by itself.
		client := dialFrames(t, r.address)
		context.AfterFunc(ctx, func() { client.conn.Close() })
		for id := range uint32(reads) {
			client.startCall(2*id+1, e.method)
			require.NoError(t, client.WriteData(2*id+1, true, framed(0, e.request)))
		}
	}
	eventually(t, "the store to answer, or the calls to be refused", func() bool {
		peak = max(peak, metric(t, r.sidecar, "buffered_bytes"))
		before := answered.Load()
		for range 50 {
			require.NoError(t, r.sidecar.WaitAlive())
			peak = max(peak, metric(t, r.sidecar, "buffered_bytes"))
		}
		return before > 0 && answered.Load() == before
	})
	return peak
}

func TestOnlyTheClientThatStopsReadingPays(t *testing.T) {
	for name, burst := range map[string]struct{ connections, reads, valueBytes int }{
		"large replies": {1, 200, 1 << 20},
		"small replies": {4, 1000, 60_000},
		"tiny replies":  {4, 6000, 3000},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWithMaxBuffered(t, hoardLimit).capped(t).trusted(t)
			ctx, leave := context.WithCancel(testContext(t))
			defer leave()
			peak := r.hoard(ctx, t, burst.connections, burst.reads, burst.valueBytes)
			require.Greater(t, peak, hoardLimit/4, "the burst was too small to show anything")
			require.Less(t, peak, hoardLimit+hoardLimit/16)
			r.requireIntact(t, rawPutExchange(noise(0, 100<<10)))

			eventually(t, "what nobody reads to be dropped", func() bool {
				return metric(t, r.sidecar, "buffered_bytes") <= hoardLimit/2+1<<20
			})
			r.requireIntact(t, rawPutExchange(noise(0, hoardLimit/8)))
		})
	}
}

func TestMemoryIsGivenBackAfterABurst(t *testing.T) {
	r := newRigWithMaxBuffered(t, 2*hoardLimit).trusted(t)
	if r.sidecar.IsSanitized() {
		t.Skip("the sanitizer's allocator keeps what is freed")
	}
	resident := func() int {
		size, err := harness.ResidentBytes(r.sidecar.PID())
		require.NoError(t, err)
		return size
	}
	idle := resident()
	ctx, leave := context.WithCancel(testContext(t))
	r.hoard(ctx, t, 1, 1000, 60_000)
	require.Greater(t, resident(), idle+hoardLimit/2)
	// Its memory lies above the burst's, where freeing alone would not return that.
	requireEcho(t, open(testContext(t), t, dial(t, r.address), echoMethod), []byte("latecomer"))
	leave()
	eventually(t, "memory to be near idle", func() bool { return resident() < idle+hoardLimit/8 })
}

func TestAUnaryCallIsInflatedNoFurtherThanItsContext(t *testing.T) {
	const mebibytes = 900
	var head bytes.Buffer
	writer := gzip.NewWriter(&head)
	writer.Write(bytesField(1, marshal(stub.LeaderContext())))
	writer.Write(protowire.AppendVarint(protowire.AppendTag(nil, 3, protowire.BytesType), mebibytes<<20))
	writer.Close()
	bomb := slices.Concat(head.Bytes(), gzippedZeros(mebibytes))

	//lint:ignore SA1019 The store is to see the bytes as they came.
	r := &rig{backend: startBackend(t, listen(t), nil, grpc.RPCDecompressor(asItCame{})), route: storeListener}
	r.address, r.sidecar = routeToStore(t, storeListener, r.ownAddress())
	r.capped(t).handle(rawPutMethod, func(stream grpc.ServerStream) error {
		if request, err := receive(stream); err != nil || !bytes.Equal(request, bomb) {
			return fmt.Errorf("another request came: %v", err)
		}
		return stream.SendMsg([]byte{})
	})
	//lint:ignore SA1019 The newer option would need the name "gzip" for the whole process.
	conn := dial(t, r.address, grpc.WithCompressor(precompressed{}))
	first, second := callInBackground(testContext(t), conn, rawPutMethod, bomb), callInBackground(testContext(t), conn, rawPutMethod, bomb)
	require.NoError(t, await(t, first, "the first call"))
	require.NoError(t, await(t, second, "the second call"))
}

type asItCame struct{}

func (asItCame) Type() string { return "gzip" }

func (asItCame) Do(in io.Reader) ([]byte, error) { return io.ReadAll(in) }
