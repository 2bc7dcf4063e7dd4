package history

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pingcap/kvproto/pkg/kvrpcpb"
	"github.com/tikv/client-go/v2/tikv"
	"github.com/tikv/client-go/v2/tikvrpc"
)

// absent is the value of a key that has none. No caller writes it.
const absent = ""

type action string

const (
	read  action = "read"
	write action = "write" // A delete writes absent.
	swap  action = "swap"
)

// attempt is one raw request on the wire. client-go resends a write whose reply was lost, so one
// call can take effect several times.
type attempt struct {
	action      action
	value       string // What a write or a swap stores.
	expected    string // What a swap must find.
	seen        string // What a read or a swap found.
	inDoubt     bool   // It failed with no region error: it may take effect at any later time, or never.
	refusal     string // A region error, which promises that nothing happened.
	sent, ended time.Duration
}

func (a attempt) observes() bool { return a.action != write && !a.inDoubt && a.refusal == "" }

func describe(attempts []attempt) string {
	var text strings.Builder
	for _, a := range attempts {
		fmt.Fprintf(&text, "  %v to %v: %s value=%q expected=%q seen=%q in-doubt=%t refusal=%q\n",
			a.sent, a.ended, a.action, a.value, a.expected, a.seen, a.inDoubt, a.refusal)
	}
	return text.String()
}

type attemptLog struct {
	began   time.Time
	inDoubt *atomic.Int64

	mu    sync.Mutex
	byKey map[string][]attempt
}

func (l *attemptLog) add(key []byte, a attempt) {
	if a.inDoubt {
		l.inDoubt.Add(1)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byKey[string(key)] = append(l.byKey[string(key)], a)
}

// attemptInterceptor logs each attempt of a raw client, below its retries.
type attemptInterceptor struct {
	tikv.Client
	log *attemptLog
}

func (i attemptInterceptor) SendRequest(ctx context.Context, addr string, request *tikvrpc.Request, timeout time.Duration) (*tikvrpc.Response, error) {
	a := attempt{sent: time.Since(i.log.began)}
	response, err := i.Client.SendRequest(ctx, addr, request, timeout)
	a.ended, a.inDoubt = time.Since(i.log.began), err != nil

	var reply any
	if err == nil {
		if regionError, _ := response.GetRegionError(); regionError != nil {
			a.refusal = "region error: " + regionError.String()
		} else if failed, ok := response.Resp.(interface{ GetError() string }); ok && failed.GetError() != "" {
			a.inDoubt = true
		} else {
			reply = response.Resp
		}
	}
	switch r := request.Req.(type) {
	case *kvrpcpb.RawGetRequest:
		if got, ok := reply.(*kvrpcpb.RawGetResponse); ok {
			a.action, a.seen = read, string(got.Value)
			i.log.add(r.Key, a)
		}
	case *kvrpcpb.RawPutRequest:
		a.action, a.value = write, string(r.Value)
		i.log.add(r.Key, a)
	case *kvrpcpb.RawDeleteRequest:
		a.action, a.value = write, absent
		i.log.add(r.Key, a)
	case *kvrpcpb.RawCASRequest:
		got, _ := reply.(*kvrpcpb.RawCASResponse)
		a.action, a.value, a.expected, a.seen = swap, string(r.Value), string(r.PreviousValue), string(got.GetPreviousValue())
		i.log.add(r.Key, a)
	}
	return response, err
}
