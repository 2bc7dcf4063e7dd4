package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
)

// Pair is a certificate, its key and the authorities that its holder trusts, each as PEM.
type Pair struct {
	CA, Cert, Key []byte
	Leaf          *x509.Certificate
}

// Serial returns the certificate's serial number.
func (p Pair) Serial() string { return p.Leaf.SerialNumber.String() }

// Certificate returns the pair as crypto/tls takes it.
func (p Pair) Certificate() *tls.Certificate {
	certificate := must(tls.X509KeyPair(p.Cert, p.Key))
	return &certificate
}

// ClientConfig verifies the server and presents the pair. As client-go does, it presents it
// whichever authorities the server asks for.
func (p Pair) ClientConfig() *tls.Config {
	certificate := p.Certificate()
	return &tls.Config{
		RootCAs:              Pool(p.CA),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
	}
}

// Pool parses the PEM of authorities.
func Pool(authorities []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(authorities)
	return pool
}

// Files are the paths of a Pair. The zero value stands for no TLS.
type Files struct{ CA, Cert, Key string }

// FilesIn names the files of a directory as a Kubernetes secret does.
func FilesIn(dir string) Files {
	return Files{filepath.Join(dir, "ca.crt"), filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")}
}

// Write saves the pair in a directory, which it creates. It overwrites an older pair in place, one
// file after another.
func (p Pair) Write(dir string) (Files, error) {
	files := FilesIn(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return files, err
	}
	return files, files.Replace(p)
}

// Replace overwrites the files in place, one after another.
func (f Files) Replace(p Pair) error {
	return errors.Join(os.WriteFile(f.CA, p.CA, 0o600), os.WriteFile(f.Key, p.Key, 0o600), os.WriteFile(f.Cert, p.Cert, 0o600))
}

// Flags returns the flags that give the files to a sidecar.
func (f Files) Flags() []string { return []string{"--ca", f.CA, "--cert", f.Cert, "--key", f.Key} }
