// Package etcd runs the real etcd that stands behind the simulated PD members.
package etcd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"tikv-sidecar/tests/harness/child"
)

const startTimeout = 30 * time.Second

// Server is a one-member etcd in a child process.
type Server struct {
	KV etcdserverpb.KVClient

	process *child.Process
	conn    *grpc.ClientConn
	dataDir string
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
	if s.process, err = child.Start(command(binary, s.dataDir, "http://"+clientAddr, "http://"+peerAddr)); err == nil {
		err = s.connect(clientAddr)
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
	eager := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond}
	s.conn, err = grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: eager, MinConnectTimeout: startTimeout}))
	if err != nil {
		return err
	}
	s.KV = etcdserverpb.NewKVClient(s.conn)
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	go func() {
		select {
		case <-s.process.Exited():
			cancel()
		case <-ctx.Done():
		}
	}()
	for {
		_, err = s.KV.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("ready")}, grpc.WaitForReady(true))
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("etcd did not start: %w\n%s", err, s.process.Output())
		}
		time.Sleep(eager.BaseDelay)
	}
}

// Close ends etcd and deletes its data.
func (s *Server) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	if s.process != nil {
		s.process.Kill()
	}
	os.RemoveAll(s.dataDir)
}
