package testbed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/testbed/network"
)

// The servers have a namespace to themselves, so the ports are free.
func pdAddr(member int) string     { return fmt.Sprintf("%s:%d", network.ServerHost, 2370+member) }
func pdPeerAddr(member int) string { return fmt.Sprintf("%s:%d", network.ServerHost, 2380+member) }
func storeAddr(store int) string   { return fmt.Sprintf("%s:%d", network.ServerHost, 20160+store) }
func statusAddr(store int) string  { return fmt.Sprintf("%s:%d", network.ServerHost, 20180+store) }
func pdName(member int) string     { return fmt.Sprint("pd-", member) }

// realServers is processes of tikv-server and pd-server.
type realServers struct {
	options Options
	link    *network.Link
	dir     string
	files   certs.Files // Every server's, and this process's towards them.
	scheme  string
	http    *http.Client

	members, stores []*server
	storeIDs        map[string]uint64 // By address.
	description     string
	hasFailpoints   bool
	struck          sync.Map // Each storeFault whose failpoint is set.
}

func startReal(ctx context.Context, options Options, link *network.Link) (Servers, error) {
	dir, err := os.MkdirTemp("", "tikv-sidecar-cluster-")
	if err != nil {
		return nil, err
	}
	r := &realServers{options: options, link: link, dir: dir, scheme: "http://", storeIDs: map[string]uint64{}}
	if err := r.start(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *realServers) start(ctx context.Context) (err error) {
	// No connection is kept, since a fault of the link would outlast its case on one.
	transport := &http.Transport{DisableKeepAlives: true}
	r.http = &http.Client{Transport: transport, Timeout: 5 * time.Second}
	if r.options.TLS != nil {
		// PD's etcd checks a peer's certificate against the address that it calls from.
		pair := r.options.TLS.Issue(certs.Spec{CommonName: "server", Hosts: []string{network.ServerHost, "127.0.0.1"}})
		r.scheme, transport.TLSClientConfig = "https://", pair.ClientConfig()
		if r.files, err = pair.Write(r.dir); err != nil {
			return err
		}
	}
	if err := errors.Join(r.prepareMembers(), r.prepareStores()); err != nil {
		return err
	}
	for _, servers := range [][]*server{r.members, r.stores} {
		starting, ctx := errgroup.WithContext(ctx)
		for _, s := range servers {
			starting.Go(func() error { return s.start(ctx) })
		}
		if err := starting.Wait(); err != nil {
			return err
		}
	}
	r.hasFailpoints = r.askStore(ctx, 1, http.MethodGet, "/fail", "") == nil
	if err := r.identify(ctx); err != nil {
		return err
	}
	return r.layOut(ctx)
}

func (r *realServers) prepareMembers() error {
	var peers []string
	for member := 1; member <= PDMembers; member++ {
		peers = append(peers, pdName(member)+"="+r.scheme+pdPeerAddr(member))
	}
	for member := 1; member <= PDMembers; member++ {
		s, err := r.prepare("pd-server", pdName(member), pdConfig(r.options, r.files),
			"--name", pdName(member), "--initial-cluster", strings.Join(peers, ","),
			"--client-urls", r.scheme+pdAddr(member), "--peer-urls", r.scheme+pdPeerAddr(member))
		if err != nil {
			return err
		}
		s.serves = func(ctx context.Context) error {
			return r.call(ctx, http.MethodGet, pdAddr(member)+pdAPI+"/cluster", "", nil)
		}
		r.members = append(r.members, s)
	}
	return nil
}

func (r *realServers) prepareStores() error {
	for store := 1; store <= Stores; store++ {
		s, err := r.prepare("tikv-server", fmt.Sprint("store-", store), tikvConfig(r.options, r.files),
			"--addr", storeAddr(store), "--status-addr", statusAddr(store), "--pd-endpoints", strings.Join(r.PDAddrs(), ","))
		if err != nil {
			return err
		}
		s.serves = func(ctx context.Context) error { return r.askStore(ctx, store, http.MethodGet, "/status", "") }
		r.stores = append(r.stores, s)
	}
	return nil
}

func (r *realServers) prepare(program, name, config string, arguments ...string) (*server, error) {
	path, err := FindProgram(r.options.Binaries, program)
	if err != nil {
		return nil, err
	}
	dataDir := filepath.Join(r.dir, name)
	arguments = append(arguments, "--data-dir", dataDir, "--config", dataDir+".toml")
	command := func() *exec.Cmd {
		cmd := r.link.ServerCommand(path, arguments...)
		// A proxy of this host is out of their reach, and their temporary files go with the rest.
		cmd.Dir, cmd.Env = r.dir, []string{"TMPDIR=" + r.dir}
		return cmd
	}
	return &server{name: name, command: command}, os.WriteFile(dataDir+".toml", []byte(config), 0o600)
}

func (r *realServers) Describe() string           { return r.description }
func (r *realServers) StoreAddr(store int) string { return storeAddr(store) }
func (r *realServers) StoreID(store int) uint64   { return r.storeIDs[storeAddr(store)] }

func (r *realServers) PDAddrs() (addrs []string) {
	for member := 1; member <= PDMembers; member++ {
		addrs = append(addrs, pdAddr(member))
	}
	return addrs
}

func (r *realServers) KillPD(member int) { r.members[member-1].kill() }

func (r *realServers) RestartPD(ctx context.Context, member int) error {
	return r.members[member-1].start(ctx)
}

func (r *realServers) Close() error {
	for _, s := range slices.Concat(r.stores, r.members) {
		s.kill()
	}
	return os.RemoveAll(r.dir)
}
