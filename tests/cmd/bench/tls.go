package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tikv-sidecar/tests/harness/certs"
)

// backendName is in the backend's certificate for the peers that verify names but not addresses. It
// is never looked up.
const backendName = "backend.invalid"

const cipherSuite = tls.TLS_AES_128_GCM_SHA256

// keyring is the certificates of one case. The zero value stands for plaintext.
type keyring struct {
	Backend, Proxy, Client certs.Files
	ProxyBundle            string // The proxy's certificate and key in one file, for HAProxy.
}

func writeKeyring(directory string) (keyring, error) {
	authority := certs.NewAuthority("benchmark CA")
	proxy := authority.Issue(certs.SidecarSpec)
	backend := authority.Issue(certs.Spec{CommonName: "backend", Hosts: []string{"127.0.0.1", backendName}})
	k := keyring{ProxyBundle: filepath.Join(directory, "proxy.pem")}
	var errs [4]error
	k.Backend, errs[0] = backend.Write(filepath.Join(directory, "backend"))
	k.Proxy, errs[1] = proxy.Write(filepath.Join(directory, "proxy"))
	k.Client, errs[2] = authority.Issue(certs.ClientSpec).Write(filepath.Join(directory, "client"))
	errs[3] = os.WriteFile(k.ProxyBundle, slices.Concat(proxy.Cert, proxy.Key), 0o600)
	return k, errors.Join(errs[:]...)
}

// mutualTLS serves either end of a hop. It refuses any other cipher suite, so that every path pays
// for the same one.
func mutualTLS(files certs.Files) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
	if err != nil {
		return nil, err
	}
	authorities, err := os.ReadFile(files.CA)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{certificate},
		RootCAs:      certs.Pool(authorities),
		ClientCAs:    certs.Pool(authorities),
		ClientAuth:   tls.RequireAndVerifyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if state.CipherSuite != cipherSuite {
				return fmt.Errorf("the cipher suite is %s, not %s", tls.CipherSuiteName(state.CipherSuite), tls.CipherSuiteName(cipherSuite))
			}
			return nil
		},
	}, nil
}
