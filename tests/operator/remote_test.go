package operator

import (
	"fmt"
	"net"
	"net/http"
	"testing"
)

// withOpenAdmin starts a sidecar whose admin port is on every interface, and returns its address
// for the other host.
func (e *env) withOpenAdmin(flags ...string) string {
	block := e.reservePorts()
	e.launchSidecar(append(flags, "--admin", fmt.Sprint("0.0.0.0:", block.Port(0)))...)
	e.sidecar.AdminAddr = block.Addr(0)
	e.NoError(e.sidecar.WaitReady())
	return fmt.Sprint(thisHostIP, ":", block.Port(0))
}

func TestAnotherHostChangesNothingUnlessItIsAllowedTo(t *testing.T) {
	t.Parallel()
	inOwnNetwork(t, func(e *env) {
		remote := e.withCluster(smallCluster).newOtherHost().transport()

		e.step("by default", func(e *env) {
			addr := e.withOpenAdmin()
			for _, path := range []string{"/metrics", "/v1/stores", "/readyz"} {
				request := e.newPost(addr, path, "")
				request.Method = http.MethodGet
				withHost("client-7.example")(request)
				e.Equal(http.StatusOK, e.exchangeBy(remote, request).status, path)
			}
			for path, body := range changes {
				for _, alter := range []alteration{withHost(thisHostIP), withHost("localhost"), withHeader("X-Forwarded-For", "127.0.0.1")} {
					request := e.newPost(addr, path, body)
					alter(request)
					e.Contains(e.requireRefusal(e.exchangeBy(remote, request), http.StatusForbidden), "insecure-remote-admin")
					e.requireUnchanged()
				}
			}
			// The same setting must lead a subcommand on this host to the sidecar.
			_, port, _ := net.SplitHostPort(addr)
			e.succeeded(e.run("mode", "observe", "--admin", "0.0.0.0:"+port))
			e.succeeded(e.run("pin", "1", "avoided", "--for", "10m", "--admin", addr))
			e.requireChangedAndUndo()
		})

		e.step("with insecure-remote-admin", func(e *env) {
			addr := e.withOpenAdmin("--insecure-remote-admin")
			for path, body := range changes {
				fromAPage := e.newPost(addr, path, body)
				fromAPage.Header.Set("Origin", "https://page.example")
				e.requireRefusal(e.exchangeBy(remote, fromAPage), http.StatusForbidden)
				e.requireUnchanged()
			}
			for path, body := range changes {
				e.Equal(http.StatusOK, e.exchangeBy(remote, e.newPost(addr, path, body)).status)
			}
			e.requireChangedAndUndo()
		})
	})
}
