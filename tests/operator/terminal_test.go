package operator

import (
	"context"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/pingcap/kvproto/pkg/pdpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"tikv-sidecar/tests/stub"
)

// unrulyText would clear the screen, ring the bell, start a line of its own and reverse the rest.
const unrulyText = "unruly\x1b[2J\a\r\nforged\u009b2J\x7f\u202e\"\\"

// withUnrulyStores starts a PD with that text in one store's version, and in another's address.
func (e *env) withUnrulyStores() *env {
	addr := e.unusedAddr()
	pd := stub.NewPD(addr, e.unusedAddr(), e.unusedAddr()+unrulyText)
	pd.Stores[0].Version = unrulyText
	e.t.Cleanup(pd.Serve(e.listenAt(addr)))
	e.pd = []string{addr}
	return e
}

type failingPD struct{ pdpb.UnimplementedPDServer }

func (*failingPD) GetMembers(context.Context, *pdpb.GetMembersRequest) (*pdpb.GetMembersResponse, error) {
	return nil, status.Error(codes.Internal, unrulyText)
}

// withUnrulyError starts a PD that fails with that text.
func (e *env) withUnrulyError() *env {
	e.pd = []string{e.unusedAddr()}
	server := grpc.NewServer()
	pdpb.RegisterPDServer(server, &failingPD{})
	go server.Serve(e.listenAt(e.pd[0]))
	e.t.Cleanup(server.Stop)
	return e
}

func (e *env) requireInert(output string) {
	e.t.Helper()
	e.True(utf8.ValidString(output), "%q", output)
	e.False(strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }), "%q", output)
	e.NotContains(output, "\nforged")
}

// requireInertCommands returns all that the commands have written.
func (e *env) requireInertCommands() (output string) {
	e.t.Helper()
	for _, format := range [][]string{nil, {"--json"}} {
		outcomes := []outcome{e.run(append(append([]string{"doctor"}, format...), e.newSettings().flags()...)...)}
		for _, command := range commandsThatAsk {
			outcomes = append(outcomes, e.ask(append(command, format...)...))
		}
		for _, got := range outcomes {
			e.requireInert(got.stdout + got.stderr)
			output += got.stdout + got.stderr
		}
	}
	return output
}

func TestAStoresTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withUnrulyStores().withSidecar()
	e.Equal(unrulyText, askJSON[statusReport](e, "status").Stores[0].Version, "a script gets the text as it is")
	e.Contains(e.requireInertCommands(), "unruly")
	e.NoError(e.sidecar.WaitLog("unruly"))
	e.requireInert(e.sidecar.Log())
}

func TestPDsErrorCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withUnrulyError()
	e.launchSidecar()
	e.NoError(e.sidecar.WaitLog("unruly"))
	e.eventually("status shows the error", func() bool { return strings.Contains(e.ask("status").stdout, "unruly") })
	e.requireInertCommands()
	e.requireInert(e.sidecar.Log())
}
