// Package certs makes certificate authorities and certificates at run time, so that no private key
// is kept in the repository.
package certs

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

const defaultLifetime = 30 * 24 * time.Hour

// The extended key usages of a certificate that has one role.
var (
	ClientOnly = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	ServerOnly = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
)

// Spec describes a certificate. A zero field takes the default in its comment.
type Spec struct {
	CommonName string             // None.
	Hosts      []string           // Its subject alternative names, DNS, IP or URI: none.
	Usage      []x509.ExtKeyUsage // Client and server. An empty list leaves the extension out.
	NotBefore  time.Time          // A day ago.
	NotAfter   time.Time          // In 30 days.
	RSA        bool               // RSA-2048 in PKCS #1, as TiUP writes it, and not P-256 in PKCS #8.
}

// Authority signs certificates.
type Authority struct {
	// Root is the PEM that makes a peer trust what the authority signs.
	Root []byte

	certificate   *x509.Certificate
	key           crypto.Signer
	intermediates []byte // The PEM between a leaf and Root.
}

// NewAuthority makes a self-signed authority that lasts a year.
func NewAuthority(name string) *Authority {
	template, key := authorityTemplate(name), newKey(false)
	certificate := (&Authority{certificate: template, key: key}).sign(template, key)
	return &Authority{Root: encode(certificate), certificate: certificate, key: key}
}

// Intermediate makes an authority below this one. What it issues carries the chain.
func (a *Authority) Intermediate(name string) *Authority {
	key := newKey(false)
	certificate := a.sign(authorityTemplate(name), key)
	return &Authority{
		Root: a.Root, certificate: certificate, key: key,
		intermediates: slices.Concat(encode(certificate), a.intermediates),
	}
}

// Roots returns the PEM that makes a peer trust each of the authorities.
func Roots(authorities ...*Authority) (roots []byte) {
	for _, authority := range authorities {
		roots = append(roots, authority.Root...)
	}
	return roots
}

// Own returns the PEM of the authority's own certificate, without those above it.
func (a *Authority) Own() []byte { return encode(a.certificate) }

// NotAfter returns when the authority's own certificate expires.
func (a *Authority) NotAfter() time.Time { return a.certificate.NotAfter }

// Issue makes a key and a certificate with a serial number of its own.
func (a *Authority) Issue(spec Spec) Pair {
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"tikv-sidecar tests"}, CommonName: spec.CommonName},
		NotBefore:   cmp.Or(spec.NotBefore, time.Now().Add(-24*time.Hour)),
		NotAfter:    cmp.Or(spec.NotAfter, time.Now().Add(defaultLifetime)),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: spec.Usage,
	}
	if spec.Usage == nil {
		template.ExtKeyUsage = slices.Concat(ClientOnly, ServerOnly)
	}
	for _, host := range spec.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if strings.Contains(host, "://") {
			template.URIs = append(template.URIs, must(url.Parse(host)))
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := newKey(spec.RSA)
	leaf := a.sign(template, key)
	return Pair{CA: a.Root, Cert: slices.Concat(encode(leaf), a.intermediates), Key: encodeKey(key), Leaf: leaf}
}

func (a *Authority) sign(template *x509.Certificate, subject crypto.Signer) *x509.Certificate {
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, a.certificate, subject.Public(), a.key))))
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

func newKey(useRSA bool) crypto.Signer {
	if useRSA {
		return must(rsa.GenerateKey(rand.Reader, 2048))
	}
	return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func encode(certificate *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
}

func encodeKey(key crypto.Signer) []byte {
	if key, ok := key.(*rsa.PrivateKey); ok {
		return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
}

// must is for calls that fail only on a mistake in the test.
func must[Result any](result Result, err error) Result {
	if err != nil {
		panic(err)
	}
	return result
}
