package operator

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"tikv-sidecar/tests/harness"
)

// changes has a body for each route that changes something.
var changes = map[string]string{
	"/v1/mode": `{"mode": "observe"}`,
	"/v1/pins": `{"store": 1, "as": "avoided", "for": "10m"}`,
}

type alteration func(*http.Request)

func withHeader(name, value string) alteration {
	return func(request *http.Request) { request.Header.Set(name, value) }
}

// withHost changes the header alone. The request still goes to the test's sidecar.
func withHost(host string) alteration {
	return func(request *http.Request) { request.Host = host + ":" + request.URL.Port() }
}

func withMethod(method string) alteration {
	return func(request *http.Request) { request.Method = method }
}

func (e *env) postAltered(path string, alter alteration) adminReply {
	request := e.newPost(e.sidecar.AdminAddr, path, changes[path])
	alter(request)
	return e.exchange(request)
}

// requireChangedAndUndo wants the effect of both changes.
func (e *env) requireChangedAndUndo() {
	e.t.Helper()
	e.Equal("observe", e.mode())
	e.NotNil(e.stores()[illStore].Pin)
	e.JSONEq(`{"mode": "enforce"}`, e.post("/v1/mode", `{"mode": "enforce"}`).body)
	e.Nil(decode[harness.Store](e, e.post("/v1/pins", `{"store": 1, "as": "none"}`).body).Pin)
	e.requireUnchanged()
}

func TestAWebPageCannotChangeAnything(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for name, guard := range map[string]struct {
		alter  alteration
		status int
	}{
		"another origin":              {withHeader("Origin", "https://page.example"), http.StatusForbidden},
		"the status page's origin":    {withHeader("Origin", "http://"+e.sidecar.AdminAddr), http.StatusForbidden},
		"a hidden origin":             {withHeader("Origin", "null"), http.StatusForbidden},
		"a browser's fetch":           {withHeader("Sec-Fetch-Site", "same-origin"), http.StatusForbidden},
		"a name that was rebound":     {withHost("page.example"), http.StatusForbidden},
		"a name that looks local":     {withHost("localhost.page.example"), http.StatusForbidden},
		"a name that looks like IPv4": {withHost("127.0.0.1.page.example"), http.StatusForbidden},
		"a form":                      {withHeader("Content-Type", "application/x-www-form-urlencoded"), http.StatusUnsupportedMediaType},
		"text that mentions JSON":     {withHeader("Content-Type", "text/plain; application/json"), http.StatusUnsupportedMediaType},
		"no content type":             {func(r *http.Request) { r.Header.Del("Content-Type") }, http.StatusUnsupportedMediaType},
		"GET":                         {withMethod(http.MethodGet), http.StatusMethodNotAllowed},
		"PUT":                         {withMethod(http.MethodPut), http.StatusMethodNotAllowed},
		"DELETE":                      {withMethod(http.MethodDelete), http.StatusMethodNotAllowed},
		"a preflight":                 {withMethod(http.MethodOptions), http.StatusMethodNotAllowed},
	} {
		e.step(name, func(e *env) {
			for path := range changes {
				got := e.postAltered(path, guard.alter)
				e.requireRefusal(got, guard.status)
				e.Empty(got.header.Get("Access-Control-Allow-Origin"))
				e.requireUnchanged()
			}
		})
	}
}

func TestALocalScriptPassesTheGuards(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for name, alter := range map[string]alteration{
		"by address":        withHost("127.0.0.1"),
		"by IPv6 address":   withHost("[::1]"),
		"as localhost":      withHost("localhost"),
		"with a charset":    withHeader("Content-Type", "application/json; charset=utf-8"),
		"in capitals":       withHeader("Content-Type", "Application/JSON"),
		"with chunked body": func(request *http.Request) { request.ContentLength = -1 },
	} {
		e.step(name, func(e *env) {
			for path := range changes {
				got := e.postAltered(path, alter)
				e.Equal(http.StatusOK, got.status, got.body)
			}
			e.requireChangedAndUndo()
		})
	}
}

func TestABadRequestIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for _, bad := range []struct{ path, body, cause string }{
		{"/v1/mode", ``, "JSON"},
		{"/v1/mode", `mode=observe`, "JSON"},
		{"/v1/mode", `{"mode": "observe"`, "JSON"},
		{"/v1/mode", `{"mode": "observe"} {}`, "JSON"},
		{"/v1/mode", `["observe"]`, "JSON"},
		{"/v1/mode", "{\"mode\": \"\xff\"}", "JSON"},
		{"/v1/mode", strings.Repeat("[", 15_000), "JSON"},
		{"/v1/mode", `{}`, "mode"},
		{"/v1/mode", `{"mode": 1}`, "mode"},
		{"/v1/mode", `{"mode": "sideways"}`, "observe"},
		{"/v1/pins", `{"as": "avoided", "for": "10m"}`, "store"},
		{"/v1/pins", `{"store": "1", "as": "avoided", "for": "10m"}`, "store"},
		{"/v1/pins", `{"store": -1, "as": "avoided", "for": "10m"}`, "store"},
		{"/v1/pins", `{"store": 1.5, "as": "avoided", "for": "10m"}`, "store"},
		{"/v1/pins", `{"store": 18446744073709551617, "as": "avoided", "for": "10m"}`, "store"},
		{"/v1/pins", `{"store": 1, "for": "10m"}`, "avoided"},
		{"/v1/pins", `{"store": 1, "as": "shunned", "for": "10m"}`, "avoided"},
		{"/v1/pins", `{"store": 1, "as": "avoided"}`, "for"},
		{"/v1/pins", `{"store": 1, "as": "avoided", "for": 600}`, "for"},
		{"/v1/pins", `{"store": 1, "as": "avoided", "for": "0s"}`, "for"},
		{"/v1/pins", `{"store": 1, "as": "avoided", "for": "-1m"}`, "for"},
		{"/v1/pins", `{"store": 1, "as": "avoided", "for": "24h1s"}`, "24h"},
		{"/v1/pins", `{"store": 1, "as": "avoided", "for": "99999999999999999999d"}`, "for"},
	} {
		e.step(fmt.Sprintf("%.70q", bad.body), func(e *env) {
			e.Contains(e.requireRefusal(e.post(bad.path, bad.body), http.StatusBadRequest), bad.cause)
			e.requireUnchanged()
		})
	}

	e.step("an unknown store", func(e *env) {
		got := e.post("/v1/pins", `{"store": 77, "as": "avoided", "for": "10m"}`)
		e.Contains(e.requireRefusal(got, http.StatusNotFound), "77")
		e.requireUnchanged()
	})
	e.step("a POST to a page", func(e *env) {
		e.requireRefusal(e.post("/v1/stores", changes["/v1/pins"]), http.StatusMethodNotAllowed)
		e.requireUnchanged()
	})
	for query, cause := range map[string]string{
		"store=one": "store", "store=": "store", "store=-1": "store", "region=1.5": "region",
		"region=18446744073709551616": "region", "limit=many": "limit", "stores=1": "store, region and limit",
	} {
		e.step(query, func(e *env) {
			status, body, err := e.sidecar.Get("/v1/interventions?" + query)
			e.NoError(err)
			e.Contains(e.requireRefusal(adminReply{status: status, body: string(body)}, http.StatusBadRequest), cause)
		})
	}
}

func (e *env) dialAdmin() net.Conn {
	conn, err := new(net.Dialer).DialContext(e.ctx, "tcp", e.sidecar.AdminAddr)
	e.NoError(err)
	e.t.Cleanup(func() { conn.Close() })
	deadline, _ := e.ctx.Deadline()
	e.NoError(conn.SetDeadline(deadline))
	return conn
}

// statusOfRaw reads while it writes, and takes a reset for 0: a server that refuses a request before
// its end may hang up on the rest.
func (e *env) statusOfRaw(request string) int {
	conn := e.dialAdmin()
	go conn.Write([]byte(request))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	e.NoError(e.ctx.Err())
	if err != nil {
		return 0
	}
	return response.StatusCode
}

func TestARequestOverTheSizeLimitChangesNothing(t *testing.T) {
	t.Parallel()
	const limit = 16 << 10
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	padded := func(headerBytes, bodyBytes int) string {
		return fmt.Sprintf("POST /v1/mode HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
			"Padding: %s\r\nContent-Length: %d\r\n\r\n%*s", strings.Repeat("x", headerBytes), bodyBytes, bodyBytes, changes["/v1/mode"])
	}
	refusals := []int{0, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusRequestHeaderFieldsTooLarge}
	e.Contains(refusals, e.statusOfRaw(padded(1, limit+1)))
	e.Contains(refusals, e.statusOfRaw(padded(limit, 100)))
	e.requireUnchanged()

	e.Equal(http.StatusOK, e.statusOfRaw(padded(1, limit)))
	e.Equal("observe", e.mode())
}

func TestAnAdminClientCannotPileUpUnreadBytes(t *testing.T) {
	t.Parallel()
	const piece, pieces = 1 << 20, 64 // More than the kernel's buffers take.
	const page = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for name, sent := range map[string]struct{ first, repeated string }{
		"requests whose answers it does not read": {"", page},
		"a chunk size without an end":             {"POST /v1/mode HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", "0"},
	} {
		e.step(name, func(e *env) {
			conn := e.dialAdmin()
			_, err := conn.Write([]byte(sent.first))
			more := []byte(strings.Repeat(sent.repeated, piece/len(sent.repeated)))
			for count := 0; err == nil && count < pieces; count++ {
				_, err = conn.Write(more)
			}
			e.True(errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE), "the last write gave %v", err)
			e.NoError(e.sidecar.WaitLog("an admin connection is over the limit of 65536 unread bytes"))
			e.requireUnchanged()
		})
	}
}

func (e *env) requireHealthyOn(conn net.Conn) {
	e.t.Helper()
	_, err := conn.Write([]byte("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	e.NoError(err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	e.NoError(err)
	e.NoError(response.Body.Close())
	e.Equal(http.StatusOK, response.StatusCode)
}

func TestLeakedAdminConnectionsAreClosedAndShutNobodyOut(t *testing.T) {
	t.Parallel()
	const limit = 128
	const margin = 8 // The kernel may queue neighbouring connections in another order.
	const warning = "over the limit of 128 admin connections"
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for range 2 * limit {
		conn := e.dialAdmin()
		e.requireHealthyOn(conn)
		e.NoError(conn.Close())
	}
	e.NotContains(e.sidecar.Log(), warning, "closed connections were counted")

	scraper := e.dialAdmin()
	var leaked []net.Conn
	for range 8 {
		for range limit / 4 {
			leaked = append(leaked, e.dialAdmin())
		}
		e.requireHealthyOn(leaked[len(leaked)-1]) // So those before it have been accepted.
		e.requireHealthyOn(scraper)
	}
	e.NoError(e.sidecar.WaitLog(warning))
	for _, conn := range leaked[:limit-margin] {
		_, err := conn.Read(make([]byte, 1))
		e.ErrorIs(err, io.EOF)
	}
	for _, conn := range leaked[limit+margin:] {
		e.requireHealthyOn(conn)
	}
	e.requireUnchanged()
}
