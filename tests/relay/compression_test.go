package relay

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/gzip"
)

var compressible = bytes.Repeat([]byte("compressible "), 50000)

func TestCompressedCalls(t *testing.T) {
	for _, compressor := range []string{gzip.Name, inverter{}.Name()} {
		t.Run(compressor, func(t *testing.T) {
			onRoutes(t, allRoutes, func(t *testing.T, r *rig) {
				// grpc-go answers in the encoding of the request.
				for _, e := range []exchange{
					{testMethod, compressible, compressible},
					rawGetExchange(compressible), rawPutExchange(compressible), batchExchange(compressible),
				} {
					r.requireIntact(t, e, grpc.UseCompressor(compressor))
				}
			})
		})
	}
}

// TiKV compresses its answers by its own setting, whatever the client does.
func TestOnlyTheAnswersAreCompressed(t *testing.T) {
	compressAnswers := func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		if !isFromSidecarItself(stream.Context()) {
			if err := grpc.SetSendCompressor(stream.Context(), gzip.Name); err != nil {
				return err
			}
		}
		return next(server, stream)
	}
	onRoutes(t, storeRoutes, func(t *testing.T, r *rig) {
		r.requireIntact(t, rawGetExchange(compressible))
		r.requireIntact(t, batchExchange(compressible))
	}, grpc.StreamInterceptor(compressAnswers))
}

func TestCompressedBatchStreamCarriesManyMessages(t *testing.T) {
	onRoutes(t, storeRoutes, func(t *testing.T, r *rig) {
		r.handle(batchMethod, answerKeysAsValues)
		stream := open(testContext(t), t, dial(t, r.address), batchMethod, grpc.UseCompressor(gzip.Name))
		for i, size := range edgeSizes {
			require.NoError(t, stream.SendMsg(batchedRead(uint64(i+1), noise(i, size))))
			requireMessage(t, stream, batchedValue(uint64(i+1), noise(i, size)))
		}
		requireCleanEnd(t, stream)
	})
}

// inverter is an encoding that the sidecar cannot know, and so must pass on unread.
type inverter struct{}

func init() { encoding.RegisterCompressor(inverter{}) }

func (inverter) Name() string { return "inverted" }

func (inverter) Compress(out io.Writer) (io.WriteCloser, error) { return invertingWriter{out}, nil }

func (inverter) Decompress(in io.Reader) (io.Reader, error) {
	data, err := io.ReadAll(in)
	return bytes.NewReader(inverted(data)), err
}

type invertingWriter struct{ out io.Writer }

func (w invertingWriter) Write(data []byte) (int, error) { return w.out.Write(inverted(data)) }

func (invertingWriter) Close() error { return nil }

func inverted(data []byte) []byte {
	result := make([]byte, len(data))
	for i, b := range data {
		result[i] = ^b
	}
	return result
}
