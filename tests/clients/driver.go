// Package clients drills other people's TiKV clients on the simulated cluster and, in the real_
// files, on real servers. Each client library sits in a small driver in a folder below, so that the
// cases are written once, here.
//
// A driver gets the PD addresses as its arguments and reads one request a line, which it answers
// concurrently and in any order:
//
//	ID API VERB ARGUMENT...
//	ID ok VALUE... | ID unsupported | ID undetermined TEXT | ID error TEXT
//
// The API is raw, or else txn or pessimistic for a transaction of that one statement. The verbs are
// get, put, delete, batch-get, batch-put, scan START END LIMIT, delete-range START END and
// swap KEY OLD NEW. A read returns the values that it found, and swap returns true or false.
// TLS_CA, TLS_CERT and TLS_KEY in its environment name the files for mutual TLS.
package clients

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"tikv-sidecar/tests/harness/certs"
	"tikv-sidecar/tests/harness/child"
)

const longestReply = 16 << 20

var (
	errUnsupported  = errors.New("the client has no such call")
	errDriverEnded  = errors.New("the driver ended")
	errUndetermined = errors.New("undetermined")
)

type reply struct{ status, text string }

// driver is a running driver program.
type driver struct {
	process  *child.Process
	requests *os.File

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan reply
}

func startDriver(program string, pdAddrs []string, tls certs.Files) (*driver, error) {
	requestsOut, requestsIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer requestsOut.Close()
	repliesOut, repliesIn, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requestsIn.Close())
	}
	defer repliesIn.Close()
	// child collects both outputs, so the shell turns the replies aside.
	cmd := exec.Command("sh", append([]string{"-c", `exec "$0" "$@" >&3`, program}, pdAddrs...)...)
	cmd.Stdin, cmd.ExtraFiles = requestsOut, []*os.File{repliesIn}
	if tls.CA != "" {
		cmd.Env = append(cmd.Environ(), "TLS_CA="+tls.CA, "TLS_CERT="+tls.Cert, "TLS_KEY="+tls.Key)
	}
	process, err := child.Start(cmd)
	if err != nil {
		return nil, errors.Join(err, requestsIn.Close(), repliesOut.Close())
	}
	d := &driver{process: process, requests: requestsIn, waiting: map[string]chan reply{}}
	go d.deliverReplies(repliesOut)
	return d, nil
}

func (d *driver) close() {
	d.process.Kill()
	d.requests.Close()
}

// deliverReplies skips lines that answer nothing, because client-go logs to standard output.
func (d *driver) deliverReplies(replies *os.File) {
	defer replies.Close()
	lines := bufio.NewScanner(replies)
	lines.Buffer(nil, longestReply)
	for lines.Scan() {
		id, rest, _ := strings.Cut(lines.Text(), " ")
		status, text, _ := strings.Cut(rest, " ")
		d.mu.Lock()
		if caller, found := d.waiting[id]; found {
			caller <- reply{status, text}
			delete(d.waiting, id)
		}
		d.mu.Unlock()
	}
}

// call sends a request, given without its id, and returns the values in the reply.
func (d *driver) call(ctx context.Context, request string) ([]string, error) {
	answered := make(chan reply, 1)
	d.mu.Lock()
	d.lastID++
	id := strconv.Itoa(d.lastID)
	d.waiting[id] = answered
	d.mu.Unlock()
	// A failed write means that the driver has ended, which is reported below with its output.
	fmt.Fprintln(d.requests, id, request)
	select {
	case r := <-answered:
		return r.result()
	case <-d.process.Exited():
		return nil, fmt.Errorf("%w (%v):\n%s", errDriverEnded, d.process.Wait(), d.process.Output())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r reply) result() ([]string, error) {
	switch r.status {
	case "ok":
		return strings.Fields(r.text), nil
	case "unsupported":
		return nil, errUnsupported
	case "undetermined":
		return nil, fmt.Errorf("%w: %s", errUndetermined, r.text)
	}
	return nil, errors.New(r.text)
}
