// Package clients builds unmodified client-go clients.
package clients

import (
	"context"
	"os"

	"github.com/pingcap/log"
	"github.com/tikv/client-go/v2/config"
	"github.com/tikv/client-go/v2/rawkv"
	"github.com/tikv/client-go/v2/txnkv"
	"go.uber.org/zap"

	"tikv-sidecar/tests/harness/certs"
)

// client-go logs every retry to standard output, which would bury a test's or a drill's own.
func init() {
	if os.Getenv("CLIENT_LOG") == "" {
		log.ReplaceGlobals(zap.NewNop(), &log.ZapProperties{Level: zap.NewAtomicLevelAt(zap.FatalLevel)})
		os.Setenv("ETCD_CLIENT_DEBUG", "fatal") // Its etcd client has a logger of its own.
	}
}

// NewRaw connects a raw client that may use compare-and-swap.
func NewRaw(pdAddrs []string) (*rawkv.Client, error) { return NewRawTLS(pdAddrs, processTLS()) }

// NewRawTLS is NewRaw with certificates of its own. After a failed request, client-go still checks
// the store's health with those of Transport.TLS.
func NewRawTLS(pdAddrs []string, files certs.Files) (*rawkv.Client, error) {
	client, err := rawkv.NewClient(context.Background(), pdAddrs, security(files))
	if err != nil {
		return nil, err
	}
	return client.SetAtomicForCAS(true), nil
}

// NewTxn connects a transactional client.
func NewTxn(pdAddrs []string) (*txnkv.Client, error) { return txnkv.NewClient(pdAddrs) }

// Transport is how clients talk to stores. The zero value is client-go's default.
type Transport struct {
	Unary      bool // No BatchCommands.
	Gzip       bool
	Forwarding bool // Reach an unreachable leader by way of a follower.
	// TLS is the certificates of NewRaw, NewTxn and NewPD.
	TLS certs.Files
}

// Use applies the transport until restore is called. client-go has one configuration for the whole
// process, so no client with another transport may be open meanwhile.
func (t Transport) Use() (restore func()) {
	return config.UpdateGlobal(func(c *config.Config) {
		c.EnableForwarding = t.Forwarding
		c.Security = security(t.TLS)
		if t.Unary {
			c.TiKVClient.MaxBatchSize = 0
		}
		if t.Gzip {
			c.TiKVClient.GrpcCompressionType = "gzip"
		}
	})
}
