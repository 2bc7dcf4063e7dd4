package clients

import (
	"crypto/tls"

	"github.com/tikv/client-go/v2/config"
	pd "github.com/tikv/pd/client"

	"tikv-sidecar/tests/harness/certs"
)

// TLSConfig returns what client-go makes of the files, which is nil for none.
func TLSConfig(files certs.Files) (*tls.Config, error) {
	settings := security(files)
	return settings.ToTLSConfig()
}

func processTLS() certs.Files {
	settings := config.GetGlobalConfig().Security
	return certs.Files{CA: settings.ClusterSSLCA, Cert: settings.ClusterSSLCert, Key: settings.ClusterSSLKey}
}

func security(files certs.Files) config.Security {
	return config.NewSecurity(files.CA, files.Cert, files.Key, nil)
}

func pdSecurity(files certs.Files) pd.SecurityOption {
	return pd.SecurityOption{CAPath: files.CA, CertPath: files.Cert, KeyPath: files.Key}
}
