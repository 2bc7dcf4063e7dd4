package certs

import (
	"errors"
	"os"
	"path/filepath"
)

// The certificates of a Kit. They have one name, as when a client and its sidecar share files.
var (
	SidecarSpec = Spec{CommonName: "client", Hosts: []string{"127.0.0.1"}}
	ClientSpec  = Spec{CommonName: "client", Usage: ClientOnly}
)

// Kit is all that it takes to run a cluster, a sidecar and clients over mutual TLS:
//
//	cluster.Start(cluster.Config{TLS: kit.Authority})
//	harness.Start(harness.Options{PD: c.PDAddrs(), Args: kit.Sidecar.Flags()})
//	defer clients.Transport{TLS: kit.Client}.Use()()
type Kit struct {
	Authority       *Authority
	Sidecar, Client Files

	dir string
}

// NewKit writes a kit to a temporary directory.
func NewKit() (*Kit, error) {
	dir, err := os.MkdirTemp("", "tikv-sidecar-certs-")
	if err != nil {
		return nil, err
	}
	k := &Kit{Authority: NewAuthority("cluster CA"), dir: dir}
	if k.Sidecar, err = k.Authority.Issue(SidecarSpec).Write(filepath.Join(dir, "sidecar")); err == nil {
		k.Client, err = k.Authority.Issue(ClientSpec).Write(filepath.Join(dir, "client"))
	}
	if err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

// RotateSidecar gives the sidecar's files a new pair, and returns it.
func (k *Kit) RotateSidecar() (Pair, error) {
	pair := k.Authority.Issue(SidecarSpec)
	return pair, k.Sidecar.Replace(pair)
}

// Close removes the files.
func (k *Kit) Close() error { return os.RemoveAll(k.dir) }
