package clients

import (
	pd "github.com/tikv/pd/client"

	"tikv-sidecar/tests/harness/certs"
)

// NewPD connects a PD client.
func NewPD(pdAddrs []string) (pd.Client, error) { return NewPDTLS(pdAddrs, processTLS()) }

// NewPDTLS is NewPD with certificates of its own.
func NewPDTLS(pdAddrs []string, files certs.Files) (pd.Client, error) {
	return pd.NewClient(pdAddrs, pdSecurity(files))
}
