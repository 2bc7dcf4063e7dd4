// Package etcd runs the real etcd that stands behind the simulated PD members.
package etcd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"tikv-sidecar/tests/harness/child"
)

const (
	startTimeout = 30 * time.Second
	retryPause   = 20 * time.Millisecond
)

// Server is a one-member etcd in a child process.
type Server struct {
	KV etcdserverpb.KVClient

	conn    *grpc.ClientConn
	dataDir string
	command func() *exec.Cmd

	mu      sync.Mutex
	process *child.Process // Nil while killed.
}

// Start runs $ETCD_BIN, or else the etcd on PATH, and waits until it serves.
func Start(clientAddr, peerAddr string) (*Server, error) {
	binary, err := exec.LookPath(cmp.Or(os.Getenv("ETCD_BIN"), "etcd"))
	if err != nil {
		return nil, fmt.Errorf("no etcd (install etcd-server, or set ETCD_BIN): %w", err)
	}
	s := &Server{}
	if s.dataDir, err = os.MkdirTemp("", "simcluster-etcd-"); err != nil {
		return nil, err
	}
	s.command = func() *exec.Cmd { return command(binary, s.dataDir, "http://"+clientAddr, "http://"+peerAddr) }
	if err = s.connect(clientAddr); err == nil {
		err = s.Run()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func command(binary, dataDir, clientURL, peerURL string) *exec.Cmd {
	cmd := exec.Command(binary, "--name=sim", "--data-dir="+dataDir, "--unsafe-no-fsync",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=sim="+peerURL,
		// A lone member has nobody to wait for, so a short election only speeds up the start.
		"--heartbeat-interval=20", "--election-timeout=100")
	// The environment is replaced because etcd reads any ETCD_ variable as a flag.
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	return cmd
}

func (s *Server) connect(addr string) (err error) {
	eager := backoff.Config{BaseDelay: retryPause, Multiplier: 1, MaxDelay: retryPause}
	s.conn, err = grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: eager, MinConnectTimeout: startTimeout}))
	if err != nil {
		return err
	}
	s.KV = etcdserverpb.NewKVClient(s.conn)
	return nil
}

// Run starts a killed etcd on its data, and waits until it serves. It leaves a running one alone.
func (s *Server) Run() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		return nil
	}
	if s.process, err = child.Start(s.command()); err != nil {
		return err
	}
	return s.waitUntilServing(s.process)
}

func (s *Server) waitUntilServing(process *child.Process) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	ctx, release := process.WhileRunning(ctx)
	defer release()
	for {
		_, err := s.KV.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("ready")}, grpc.WaitForReady(true))
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("etcd did not start: %w\n%s", err, process.Output())
		}
		time.Sleep(retryPause)
	}
}

// Kill ends etcd and keeps its data.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Close ends etcd and deletes its data.
func (s *Server) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.Kill()
	os.RemoveAll(s.dataDir)
}
