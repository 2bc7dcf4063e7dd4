package main

import (
	"bytes"
	"crypto/tls"
	"embed"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"

	"tikv-sidecar/tests/harness"
)

// A path is one way from the callers to PD and the stores.
type path struct {
	name string
	// isHTTP2Peer marks the proxies that do the sidecar's kind of work, and so set its target.
	isHTTP2Peer bool
	start       func(site) (*server, error)
}

func (p path) String() string { return p.name }

func (p path) isPeer() bool {
	return p.isHTTP2Peer || p.name == tcpRelayPath || p.name == bareRelayPath
}

const (
	directPath    = "direct"
	sidecarPath   = "sidecar"
	tcpRelayPath  = "haproxy-tcp"
	bareRelayPath = "bare-relay"
	baselinePath  = "baseline"
)

var sidecarAlone = []path{{name: sidecarPath, start: startSidecar}}

var paths = []path{
	{name: directPath, start: startDirect},
	sidecarAlone[0],
	{name: bareRelayPath, start: startBareRelay},
	{name: tcpRelayPath, start: peer("haproxy-tcp.cfg", "haproxy", "-db", "-f")},
	{name: "haproxy-h2", isHTTP2Peer: true, start: peer("haproxy-h2.cfg", "haproxy", "-db", "-f")},
	{name: "nginx", isHTTP2Peer: true, start: peer("nginx.conf", "nginx", "-e", "stderr", "-c")},
	{name: "nghttpx", isHTTP2Peer: true, start: peer("nghttpx.conf", "nghttpx", "--conf")},
}

// A site is where a path is set up. The templates under peers/ are filled from it.
type site struct {
	PD, Store relay
	Directory string
	Workers   int
	TLS       bool
	Keys      keyring
}

// A relay is a listener of a peer, and the server behind it.
type relay struct{ Name, Listen, Backend string }

func (s site) Relays() []relay { return []relay{s.Store, s.PD} }

func startDirect(s site) (*server, error) {
	return &server{address: s.PD.Backend, log: func() string { return "" }, stop: func() {}}, nil
}

// storePorts has room for more stores than the harness gives. It lies below the harness's range and
// the sidecar's default, and sidecars can share it since they skip ports in use.
const storePorts = "21000-23999"

func startSidecar(s site) (*server, error) { return startBinary("", s) }

// baseline is another build of the sidecar, so that a change's cost is a ratio within one run.
func baseline(binary string) path {
	return path{name: baselinePath, start: func(s site) (*server, error) { return startBinary(binary, s) }}
}

func startBinary(binary string, s site) (*server, error) {
	flags := []string{"--store-ports", storePorts}
	if s.TLS {
		flags = append(flags, s.Keys.Proxy.Flags()...)
	}
	sidecar, err := harness.Start(harness.Options{PD: []string{s.PD.Backend}, Mode: "enforce", Workers: s.Workers, Args: flags, Binary: binary})
	if err != nil {
		return nil, err
	}
	return &server{address: sidecar.Addr, pid: sidecar.PID(), log: sidecar.Log, stop: func() { _ = sidecar.Close() }}, nil
}

//go:embed peers
var peerFiles embed.FS

var peerConfigs = template.Must(template.New("").Funcs(template.FuncMap{
	"streamWindow":     func() int { return streamWindowBytes },
	"connectionWindow": func() int { return connectionWindowBytes },
	"maxStreams":       func() int { return maxStreams },
	"backendName":      func() string { return backendName },
	"cipherSuite":      func() string { return tls.CipherSuiteName(cipherSuite) },
	"hostCommaPort": func(address string) (string, error) {
		host, port, err := net.SplitHostPort(address)
		return host + "," + port, err
	},
}).ParseFS(peerFiles, "peers/*"))

// peer starts a program with the path of its configuration file as the last argument.
func peer(config, program string, arguments ...string) func(site) (*server, error) {
	return func(s site) (*server, error) {
		var text bytes.Buffer
		if err := peerConfigs.ExecuteTemplate(&text, config, s); err != nil {
			return nil, err
		}
		file := filepath.Join(s.Directory, config)
		if err := os.WriteFile(file, text.Bytes(), 0o644); err != nil {
			return nil, err
		}
		command := exec.Command(program, arguments...)
		command.Args = append(command.Args, file)
		return startServer(command, s.PD.Listen)
	}
}
