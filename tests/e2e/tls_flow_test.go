package e2e

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikvrpc"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness/wire"
)

// awkwardConn lies beneath TLS. It writes each record in pieces, and reads only while its gate is open.
type awkwardConn struct {
	net.Conn
	gate *sync.RWMutex
}

func (c awkwardConn) Read(data []byte) (int, error) {
	c.gate.RLock()
	c.gate.RUnlock()
	return c.Conn.Read(data)
}

func (c awkwardConn) Write(data []byte) (written int, err error) {
	const lessThanARecordHeader = 3
	for piece := range slices.Chunk(data, lessThanARecordHeader) {
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// putNoise fills keys of the ill store's first region with values that all differ.
func (e *env) putNoise(count, size int) (keys, values [][]byte) {
	noise := rand.NewChaCha8([32]byte{})
	for i := range count {
		key, value := cluster.Key(0, fmt.Sprint("noise", i)), make([]byte, size)
		noise.Read(value)
		e.requireServed(e.send(wire.Transports[i%2], wire.RawPut(e.atIllStore(key), key, string(value))))
		keys, values = append(keys, key), append(values, value)
	}
	return keys, values
}

func TestLargeMessagesCrossTLSIntact(t *testing.T) {
	t.Parallel()
	e := newSidecarEnv(t, secured, "observe") // A loaded machine may keep a probe waiting behind them.
	keys, values := e.putNoise(2, 6<<20)
	for _, transport := range wire.Transports {
		got := e.send(transport, tikvrpc.NewRequest(tikvrpc.CmdRawBatchGet, &kvrpcpb.RawBatchGetRequest{Keys: keys}, e.atIllStore(keys[0])))
		e.NoError(got.failure)
		pairs := got.response.(*kvrpcpb.RawBatchGetResponse).Pairs
		e.Equal(len(keys), len(pairs))
		for i, pair := range pairs {
			e.True(bytes.Equal(values[i], pair.Value), "value %d came back changed", i)
		}
	}
}

// The client's windows are wide, so it is the socket that fills, in the middle of a TLS record.
func TestSlowReaderOverTLSLosesNothingAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const reads, valueBytes, window = 128, 256<<10 + 1, 1 << 30
	onBothPaths(t, secured, func(e *env) {
		keys, values := e.putNoise(8, valueBytes)
		var gate sync.RWMutex
		slow := wire.NewTLS(e.pdAddrs()[0], e.clusterID, e.clientTLS(),
			grpc.WithInitialWindowSize(window), grpc.WithInitialConnWindowSize(window),
			grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
				return awkwardConn{conn, &gate}, err
			}))
		defer slow.Close()
		stream, err := slow.OpenStream(e.ctx, e.storeAddr(illStore))
		e.NoError(err)

		gate.Lock()
		resume := sync.OnceFunc(gate.Unlock)
		defer resume()
		var ids []uint64
		for id := range uint64(reads) {
			key := keys[id%uint64(len(keys))]
			stream.Send(id, wire.RawGet(e.atIllStore(key), key))
			ids = append(ids, id)
		}
		e.waitUntil("the store has served them", func() bool { return e.clientRequests(illStore, "RawGet", cluster.Served) == reads })
		e.pause(briefWait)
		e.waitUntilServed(illKey)
		resume()

		for id, got := range (batchStream{stream, e}).expect(ids...) {
			e.requireServed(got)
			e.True(bytes.Equal(values[id%uint64(len(keys))], got.response.(*kvrpcpb.RawGetResponse).Value), "reply %d", id)
		}
	})
}
