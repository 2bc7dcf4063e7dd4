package relay

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"tikv-sidecar/tests/stub"
)

// httpConn is a single connection, so a test fails if it is not kept alive.
type httpConn struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

// onHTTP runs a test against a PD that, like the real one, has gRPC and HTTP/1.1 on one port.
func onHTTP(t *testing.T, api http.HandlerFunc, test func(*testing.T, httpConn)) {
	for _, route := range []route{direct, pdListener} {
		t.Run(string(route), func(t *testing.T) {
			address := startPDWithAPI(t, api)
			if route == pdListener {
				address = startSidecar(t, address).Addr
			}
			conn := dialTCP(t, address)
			test(t, httpConn{conn, t, bufio.NewReader(conn)})
		})
	}
}

func startPDWithAPI(t *testing.T, api http.Handler) string {
	listener, grpcServer := listen(t), grpc.NewServer()
	stub.NewPD(listener.Addr().String()).Register(grpcServer)
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			grpcServer.ServeHTTP(w, r)
		} else {
			api.ServeHTTP(w, r)
		}
	})}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go server.Serve(listener)
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

// send writes a request, which is chunked unless its body is a *bytes.Reader or nil.
func (c httpConn) send(method, target string, body io.Reader, headers ...string) *http.Request {
	request, err := http.NewRequest(method, "http://"+c.RemoteAddr().String()+target, body)
	require.NoError(c.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	require.NoError(c.t, request.Write(c))
	return request
}

func (c httpConn) receiveHead(request *http.Request) *http.Response {
	response, err := http.ReadResponse(c.reader, request)
	require.NoError(c.t, err)
	return response
}

func (c httpConn) receive(request *http.Request) (*http.Response, []byte) {
	response := c.receiveHead(request)
	body, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return response, body
}

func describeRequest(w http.ResponseWriter, r *http.Request) {
	w.Header()["Pd-Answer"] = r.Header["Pd-Question"]
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
	fmt.Fprint(w, r.Method, " ", r.RequestURI)
}

func TestHTTPRequestsShareAConnection(t *testing.T) {
	onHTTP(t, describeRequest, func(t *testing.T, conn httpConn) {
		for _, want := range []struct {
			method, target string
			status         int
			hasBody        bool
		}{
			{"GET", "/pd/api/v1/version", 200, true},
			{"HEAD", "/pd/api/v1/version", 200, false},
			{"DELETE", "/pd/api/v1/rule/a%2Fb?status=204", 204, false},
			// These begin like the HTTP/2 preface.
			{"PUT", "/?status=404", 404, true},
			{"POST", "/?status=500", 500, true},
		} {
			response, body := conn.receive(conn.send(want.method, want.target, nil, "Pd-Question", "b", "Pd-Question", "a"))
			require.Equal(t, want.status, response.StatusCode)
			require.Equal(t, []string{"b", "a"}, response.Header["Pd-Answer"])
			if want.hasBody {
				require.Equal(t, want.method+" "+want.target, string(body))
			}
		}
	})
}

func TestPipelinedHTTPRequestsAreAnsweredInOrder(t *testing.T) {
	onHTTP(t, describeRequest, func(t *testing.T, conn httpConn) {
		requests := []*http.Request{conn.send("GET", "/first", nil), conn.send("GET", "/second", nil)}
		for _, request := range requests {
			_, body := conn.receive(request)
			require.Equal(t, "GET "+request.URL.Path, string(body))
		}
	})
}

func TestHTTPConnectionClosesWhenAsked(t *testing.T) {
	onHTTP(t, describeRequest, func(t *testing.T, conn httpConn) {
		_, body := conn.receive(conn.send("GET", "/last", nil, "Connection", "close"))
		require.Equal(t, "GET /last", string(body))
		requireClosedByPeer(t, conn)
	})
}

func TestHTTPBodies(t *testing.T) {
	// The answer is chunked if the request was.
	echoBody := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.ContentLength >= 0 {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		w.Write(body)
	}
	onHTTP(t, echoBody, func(t *testing.T, conn httpConn) {
		for _, payload := range [][]byte{noise(1, 1), noise(2, 8<<20), []byte("0\r\n\r\nGET / HTTP/1.1\r\n\r\n")} {
			_, body := conn.receive(conn.send("POST", "/sized", bytes.NewReader(payload)))
			requireSameBytes(t, payload, body)
			_, body = conn.receive(conn.send("POST", "/chunked", io.MultiReader(bytes.NewReader(payload))))
			requireSameBytes(t, payload, body)
		}
	})
}

// etcd's watch over HTTP is an answer that never ends.
func TestHTTPChunksDoNotWaitForTheEnd(t *testing.T) {
	const event = "an event\n"
	watch := func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, event)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	onHTTP(t, watch, func(t *testing.T, conn httpConn) {
		response := conn.receiveHead(conn.send("POST", "/v3/watch", strings.NewReader("{}")))
		line, err := bufio.NewReader(response.Body).ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, event, line)
	})
}
