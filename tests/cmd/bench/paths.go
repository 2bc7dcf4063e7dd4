package main

import (
	"bytes"
	"context"
	"embed"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"

	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/stub"
)

// A path is one way from the callers to the store.
type path struct {
	name string
	// isHTTP2Peer marks the proxies that do the sidecar's kind of work, and so set its target.
	isHTTP2Peer bool
	start       func(site) (*server, error)
}

func (p path) String() string { return p.name }

const sidecarPath = "sidecar"

var paths = []path{
	{name: "direct", start: startDirect},
	{name: sidecarPath, start: startSidecar},
	{name: "haproxy-tcp", start: peer("haproxy-tcp.cfg", "haproxy", "-db", "-f")},
	{name: "haproxy-h2", isHTTP2Peer: true, start: peer("haproxy-h2.cfg", "haproxy", "-db", "-f")},
	{name: "nginx", isHTTP2Peer: true, start: peer("nginx.conf", "nginx", "-e", "stderr", "-c")},
	{name: "nghttpx", isHTTP2Peer: true, start: peer("nghttpx.conf", "nghttpx", "--conf")},
}

// A site is where a path is set up. The templates under peers/ are filled from it.
type site struct {
	PDAddress     string
	StoreAddress  string
	ListenAddress string
	Directory     string
	Workers       int
}

func startDirect(s site) (*server, error) {
	return &server{address: s.StoreAddress, log: func() string { return "" }, stop: func() {}}, nil
}

func startSidecar(s site) (*server, error) {
	sidecar, err := harness.Start(harness.Options{PD: []string{s.PDAddress}, Mode: "enforce", Workers: s.Workers})
	if err != nil {
		return nil, err
	}
	stop := func() { _ = sidecar.Close() }
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	store, err := stub.LookUpStore(ctx, sidecar.Addr, stub.LeaderStoreID)
	if err != nil {
		stop()
		return nil, err
	}
	return &server{address: store.Address, pid: sidecar.PID(), log: sidecar.Log, stop: stop}, nil
}

//go:embed peers
var peerFiles embed.FS

var peerConfigs = template.Must(template.New("").Funcs(template.FuncMap{
	"streamWindow":     func() int { return streamWindowBytes },
	"connectionWindow": func() int { return connectionWindowBytes },
	"maxStreams":       func() int { return maxStreams },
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
		return startServer(command, s.ListenAddress)
	}
}
