package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/certs"
)

// runCheck runs `tikv-sidecar check`, which opens no socket.
func runCheck(t *testing.T, flags ...string) (status int, output string) {
	binary, err := harness.Binary()
	require.NoError(t, err)
	if !slices.Contains(flags, "--pd") {
		flags = append(flags, "--pd", "127.0.0.1:1")
	}
	command := exec.CommandContext(t.Context(), binary, append([]string{"check"}, flags...)...)
	text, err := command.CombinedOutput()
	require.NotNil(t, command.ProcessState, "%v", err)
	return command.ProcessState.ExitCode(), string(text)
}

func requireCheckPasses(t *testing.T, flags ...string) {
	t.Helper()
	status, output := runCheck(t, flags...)
	require.Zero(t, status, output)
	require.NotContains(t, output, "PRIVATE KEY")
}

func requireCheckNames(t *testing.T, cause string, flags ...string) {
	t.Helper()
	status, output := runCheck(t, flags...)
	require.Equal(t, 2, status, output)
	// Temporary paths hold the test's name, which could pass for the cause.
	require.Contains(t, strings.ReplaceAll(output, filepath.Dir(t.TempDir()), ""), cause)
}

func edited(pair certs.Pair, edit func(*certs.Pair)) certs.Pair {
	edit(&pair)
	return pair
}

func encrypted(key []byte) []byte {
	block, _ := pem.Decode(key)
	block, err := x509.EncryptPEMBlock(rand.Reader, block.Type, block.Bytes, []byte("password"), x509.PEMCipherAES256)
	if err != nil {
		panic(err)
	}
	return pem.EncodeToMemory(block)
}

func TestCheckAndStartNameWhatIsWrongWithTheCertificates(t *testing.T) {
	t.Parallel()
	good, chained := authority.Issue(certs.SidecarSpec), authority.Intermediate("issuer").Issue(certs.SidecarSpec)
	rsaPair := authority.Issue(certs.Spec{Hosts: loopback, RSA: true})
	cut := func(text []byte) []byte { return text[:len(text)-100] }
	type fault struct {
		pair  certs.Pair
		cause string
	}
	forEachCase(t, map[string]fault{
		"another host":        {authority.Issue(wrongName), "127.0.0.1"},
		"host as common name": {authority.Issue(certs.Spec{CommonName: "127.0.0.1"}), "127.0.0.1"},
		"cannot serve":        {authority.Issue(certs.Spec{Hosts: loopback, Usage: certs.ClientOnly}), "serverAuth"},
		"cannot dial":         {authority.Issue(certs.Spec{Hosts: loopback, Usage: certs.ServerOnly}), "clientAuth"},
		"too old":             {authority.Issue(certs.Spec{Hosts: loopback, NotAfter: anHourAgo}), "expired"},
		"another key":         {edited(good, func(p *certs.Pair) { p.Key = chained.Key }), "does not match"},
		"another kind of key": {edited(good, func(p *certs.Pair) { p.Key = rsaPair.Key }), "does not match"},
		"key with a password": {edited(rsaPair, func(p *certs.Pair) { p.Key = encrypted(p.Key) }), "encrypted"},
		"cut certificate":     {edited(good, func(p *certs.Pair) { p.Cert = cut(p.Cert) }), "tls.crt"},
		"cut chain":           {edited(chained, func(p *certs.Pair) { p.Cert = cut(p.Cert) }), "tls.crt"},
		"cut key":             {edited(good, func(p *certs.Pair) { p.Key = cut(p.Key) }), "tls.key"},
		"cut list of CAs":     {edited(trusting(good, authority, otherAuthority), func(p *certs.Pair) { p.CA = cut(p.CA) }), "ca.crt"},
		"empty CA":            {trusting(good), "ca.crt"},
		"files mixed up":      {edited(good, func(p *certs.Pair) { p.Cert, p.Key = p.Key, p.Cert }), "tls.crt"},
	}, func(t *testing.T, f fault) {
		flags := save(t, f.pair).Flags()
		requireCheckNames(t, f.cause, flags...)

		sidecar, err := harness.Launch(harness.Options{PD: []string{unusedAddr(t)}, Args: flags})
		require.NoError(t, err)
		sidecar.CloseAfter(t)
		status, err := sidecar.WaitExit()
		require.NoError(t, err)
		require.Equal(t, 2, status)
		require.Contains(t, sidecar.Log(), f.cause)
	})
}

func TestCheckAcceptsCertificatesAsPeopleHaveThem(t *testing.T) {
	t.Parallel()
	good := authority.Intermediate("issuer").Issue(certs.SidecarSpec)
	eachFile := func(edit func([]byte) []byte) certs.Pair {
		return certs.Pair{CA: edit(good.CA), Cert: edit(good.Cert), Key: edit(good.Key)}
	}
	combined := slices.Concat(good.Key, good.Cert)
	forEachCase(t, map[string]certs.Pair{
		"chain":                good,
		"chain with its root":  edited(good, func(p *certs.Pair) { p.Cert = slices.Concat(p.Cert, p.CA) }),
		"CRLF":                 withCRLF(good),
		"no last newline":      eachFile(bytes.TrimSpace),
		"text around the PEM":  eachFile(func(text []byte) []byte { return slices.Concat([]byte("Bag Attributes\n"), text, []byte("\n# End\n")) }),
		"one file for both":    {CA: good.CA, Cert: combined, Key: combined},
		"no limit on its uses": authority.Issue(certs.Spec{Hosts: loopback, Usage: []x509.ExtKeyUsage{}}),
	}, func(t *testing.T, pair certs.Pair) { requireCheckPasses(t, save(t, pair).Flags()...) })
}

func TestCheckJudgesTheListenersCertificateByTheAdvertisedHost(t *testing.T) {
	t.Parallel()
	clientOnly := save(t, authority.Issue(certs.ClientSpec)).Flags()
	listening := func(host string, spec certs.Spec) []string {
		files := save(t, authority.Issue(spec))
		return slices.Concat(clientOnly, []string{"--listen-cert", files.Cert, "--listen-key", files.Key, "--advertise-host", host})
	}
	named := certs.Spec{Hosts: []string{"localhost", "*.sidecars.invalid", "::1"}, Usage: certs.ServerOnly}
	for _, host := range []string{"localhost", "a.sidecars.invalid", "::1"} {
		requireCheckPasses(t, listening(host, named)...)
	}
	for _, host := range []string{"127.0.0.1", "a.b.sidecars.invalid"} {
		requireCheckNames(t, host, listening(host, named)...)
	}
	// Go clients ignore the common name.
	requireCheckNames(t, "localhost", listening("localhost", certs.Spec{CommonName: "localhost"})...)
	requireCheckNames(t, "serverAuth", listening("localhost", certs.Spec{Hosts: named.Hosts, Usage: certs.ClientOnly})...)
}

func TestCheckRefusesHalfASetOfTLSSettings(t *testing.T) {
	t.Parallel()
	files := save(t, authority.Issue(certs.SidecarSpec))
	requireCheckNames(t, "all three", "--ca", files.CA, "--cert", files.Cert)
	requireCheckNames(t, "all three", "--cert", files.Cert, "--key", files.Key)
	requireCheckNames(t, "listen-cert", "--listen-cert", files.Cert, "--listen-key", files.Key)
	requireCheckNames(t, "listen-key", append(files.Flags(), "--listen-cert", files.Cert)...)
	requireCheckNames(t, "https", "--pd", "https://127.0.0.1:1")
	requireCheckNames(t, "absent.key", "--ca", files.CA, "--cert", files.Cert, "--key", filepath.Join(t.TempDir(), "absent.key"))
	// Each of these would seem to keep clients out, and would not.
	requireCheckNames(t, "cert-allowed-cn", "--cert-allowed-cn", "client")
	requireCheckNames(t, "cert-allowed-cn", append(files.Flags(), "--cert-allowed-cn", "client", "--insecure-plaintext-clients")...)
}

func TestRelativePathsStartFromTheConfigFile(t *testing.T) {
	t.Parallel()
	config := filepath.Join(filepath.Dir(save(t, authority.Issue(certs.SidecarSpec)).CA), "sidecar.toml")
	require.NoError(t, os.WriteFile(config, []byte("ca = 'ca.crt'\ncert = 'tls.crt'\nkey = './tls.key'\n"), 0o600))
	requireCheckPasses(t, "--config", config, "--pd", "https://127.0.0.1:1")
}

// Only check is run, so that nothing listens beyond loopback.
func TestListeningBeyondLoopbackNeedsCertificatesOrConsent(t *testing.T) {
	t.Parallel()
	const consent = "--insecure-remote-clients"
	mutual := save(t, authority.Issue(certs.SidecarSpec)).Flags()
	for _, listen := range []string{"0.0.0.0:12379", "[::]:12379", "192.0.2.1:12379"} {
		remote := []string{"--listen", listen, "--advertise-host", "127.0.0.1"}
		requireCheckPasses(t, slices.Concat(remote, mutual)...)
		for _, open := range [][]string{remote, slices.Concat(remote, mutual, []string{"--insecure-plaintext-clients"})} {
			requireCheckNames(t, "insecure-remote-clients", open...)
			requireCheckPasses(t, append(open, consent)...)
		}
	}
	requireCheckNames(t, "advertise-host", "--listen", "0.0.0.0:12379", consent)
	requireCheckPasses(t, "--listen", "127.0.0.2:12379")
	requireCheckPasses(t, "--listen", "[::1]:12379")
}
