package clients

import pd "github.com/tikv/pd/client"

// NewPD connects a PD client.
func NewPD(pdAddrs []string) (pd.Client, error) {
	return pd.NewClient(pdAddrs, pdSecurity(processTLS()))
}
