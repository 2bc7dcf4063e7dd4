package operator

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// statusRow returns the line of the table for a store.
func (e *env) statusRow(storeID uint64) string {
	e.t.Helper()
	table := e.succeeded(e.ask("status"))
	rows := linesMatching(table, fmt.Sprintf(`^\s*%d\s`, storeID))
	e.Len(rows, 1, table)
	return rows[0]
}

func TestStatusDescribesTheSidecarAndEveryStore(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")

	report := askJSON[statusReport](e, "status")
	e.Equal("observe", report.Mode)
	e.Equal(e.sidecar.PID(), report.PID)
	e.Equal("tikv-sidecar "+report.Version+"\n", e.succeeded(e.run("--version")))
	e.Positive(report.StartedUnixMS)
	e.LessOrEqual(report.StartedUnixMS, report.NowUnixMS)
	e.False(report.Draining)
	e.False(report.TLS)
	e.Equal(e.pd[0], report.PD.Address)
	e.True(report.PD.Reachable)
	e.Len(report.Stores, smallCluster.Stores)
	for i, store := range e.cluster.Stores() {
		listed := report.Stores[i]
		e.Equal(store.ID, listed.ID)
		e.Equal(store.Addr(), listed.Address)
		e.Equal(e.listenerOf(store.ID), listed.Listen)
		e.Equal(store.Meta().Version, listed.Version)
		e.eventually("its row says healthy", func() bool {
			return regexp.MustCompile(regexp.QuoteMeta(store.Addr()) + `\s+healthy\s`).MatchString(e.statusRow(store.ID))
		})
	}

	table := e.succeeded(e.ask("status"))
	e.Contains(linesOf(table)[0], "observe")
	e.Contains(linesOf(table)[0], e.pd[0])
	e.Len(linesMatching(table, `^STORE\s+ADDRESS\s+STATE\s+SINCE\s+OPEN\s+OVERDUE\s+OLDEST\s+ABANDONED\s+WHY$`), 1, table)
}

func TestStatusSaysSinceWhenAndWhyAStoreIsIll(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	beforeFaults := askJSON[statusReport](e, "status").NowUnixMS

	e.readUntilState(1, e.evictHalfDead(1)[0], "half-dead")
	e.readUntilState(2, e.evictKilled(2)[0], "down")

	report := askJSON[statusReport](e, "status")
	for i, want := range []struct{ state, why string }{{"half-dead", "busy"}, {"down", "refuse"}} {
		store := report.Stores[i]
		e.Equal(want.state, store.State)
		e.Contains(store.Reason, want.why)
		e.GreaterOrEqual(store.SinceUnixMS, beforeFaults)
		e.Regexp(`\s`+want.state+`\s+\S.*\s`+regexp.QuoteMeta(store.Reason), e.statusRow(store.ID))
	}
}

func TestStatusSaysWhyPDIsAway(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.pd = []string{e.unusedAddr()}
	e.launchSidecar()
	e.NoError(e.sidecar.WaitAlive())

	var report statusReport
	e.eventually("it has the cause", func() bool {
		report = askJSON[statusReport](e, "status")
		return strings.Contains(report.PD.Problem, "refused")
	})
	e.False(report.PD.Reachable)
	e.Empty(report.Stores)
	e.Contains(e.succeeded(e.ask("status")), "refused")
}

func TestSubcommandsFindTheSidecarByItsConfigFile(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	file := func(admin string) string {
		return e.writeFile("sidecar.toml", fmt.Sprintf("pd = %q\nadmin = %q\nlisten = %q\nstate-dir = %q\n",
			e.pd[0], admin, e.sidecar.Addr, e.sidecar.StateDir))
	}

	report := decode[statusReport](e, e.succeeded(e.run("status", "--json", "--config", file(e.sidecar.AdminAddr))))
	e.Equal(e.sidecar.PID(), report.PID)
	e.succeeded(e.run("mode", "observe", "--config", file(e.sidecar.AdminAddr)))
	e.Equal("observe", e.mode())
	e.Equal(e.sidecar.PID(), askJSON[statusReport](e, "status", "--config", file(e.unusedAddr())).PID, "--admin wins")
}
