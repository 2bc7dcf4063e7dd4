package operator

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"tikv-sidecar/tests/cluster"
)

func TestDoctorFindsNothingWrongWithAHealthyCluster(t *testing.T) {
	t.Parallel()
	config := smallCluster
	config.PDMembers = 3
	e := newEnv(t).withCluster(config)
	s := e.newSettings()
	s["--pd"] = e.pd[2] // One follower is enough to find the others.
	s["--state-dir"] = filepath.Join(s["--state-dir"], "new")
	requireAllWell := func() {
		t.Helper()
		report := e.doctor(s.flags()...)
		e.Empty(report.problems())
		e.Subset(report.subjects(), []string{
			"state", "store-ports", "port " + s["--listen"], "port " + s["--admin"],
			"pd " + e.pd[0], "pd " + e.pd[1], "pd " + e.pd[2], "store 1", "store 2", "store 3",
		})
	}

	requireAllWell()
	e.NoDirExists(s["--state-dir"], "a diagnosis changes nothing")
	e.Equal(e.cluster.CountRequests(cluster.Requests{}),
		e.cluster.CountRequests(cluster.Requests{Command: "RawGet"})+e.cluster.CountRequests(cluster.Requests{Command: cluster.HealthCheck}),
		"it only reads")

	e.startWith(s)
	requireAllWell()
	e.NoError(e.sidecar.Stop())
	requireAllWell()
}

func TestDoctorTakesTheSidecarsConfigFile(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	s := e.newSettings()
	var text string
	for flag, value := range s {
		text += fmt.Sprintf("%s = %q\n", flag[len("--"):], value)
	}
	e.Equal(e.doctor(s.flags()...).subjects(), e.doctor("--config", e.writeFile("sidecar.toml", text)).subjects())
	e.requireFailure(e.run("doctor", "--config", e.writeFile("bad.toml", text+"mdoe = 'observe'")), exitUsage, "bad.toml:6", "mode")
}

func TestDoctorNamesThePDMembersThatAreAway(t *testing.T) {
	t.Parallel()
	config := smallCluster
	config.PDMembers = 3
	e := newEnv(t).withCluster(config)
	s := e.newSettings()

	e.cluster.PDMembers()[2].Stop()
	report := e.doctor(s.flags()...)
	e.Len(report.problems(), 1, "%+v", report)
	e.Equal("pd "+e.pd[2], report.problems()[0].Subject)
	e.Contains(report.subjects(), "store 1", "the other members are asked")

	e.cluster.StopPD()
	report = e.doctor(s.flags()...)
	for _, member := range e.pd {
		e.requireProblem(report, "pd "+member, "failed", "refused")
	}
	e.Contains(report.subjects(), "port "+s["--listen"], "the host is checked all the same")
}

func TestDoctorSaysThatAStoreIsNotAPD(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	s := e.newSettings()
	s["--pd"] = e.cluster.Store(1).Addr()
	e.requireProblem(e.doctor(s.flags()...), "pd "+s["--pd"], "failed", "not a PD")
}

func TestDoctorNamesTheIllStore(t *testing.T) {
	t.Parallel()
	withFaults := func(faults cluster.Faults) func(*cluster.Store) {
		return func(store *cluster.Store) { store.SetFaults(faults) }
	}
	for name, fault := range map[string]struct {
		cause   func(*cluster.Store)
		finding string
	}{
		"killed":    {(*cluster.Store).Stop, "refused"},
		"half-dead": {withFaults(cluster.Faults{ReadPool: cluster.ReadsBusy}), "busy"},
		"hung":      {withFaults(cluster.Faults{ReadPool: cluster.ReadsHang}), "read"},
		"cut off":   {withFaults(cluster.Faults{LinkCut: true}), "answer|silent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t).withCluster(smallCluster)
			fault.cause(e.cluster.Store(illStore))
			e.requireOnlyProblem(e.doctor(e.newSettings().flags()...), "store 1", "failed", fault.finding)
		})
	}
}

func TestDoctorDoesNotBlameStoresThatServeNoReadsByDesign(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	_, err := e.cluster.AddStore() // It holds no region yet.
	e.NoError(err)
	_, err = e.cluster.AddTiFlash()
	e.NoError(err)
	removed, err := e.cluster.AddStore()
	e.NoError(err)
	e.NoError(removed.Remove())
	report := e.doctor(e.newSettings().flags()...)
	e.Empty(report.problems())
	e.Contains(report.subjects(), "store 4")
}

func TestDoctorNamesAPortThatAnotherProgramHolds(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	for _, flag := range []string{"--listen", "--admin"} {
		e.step(flag, func(e *env) {
			s := e.newSettings()
			s[flag] = e.serveHTTP(http.StatusOK, "{}")
			e.requireOnlyProblem(e.doctor(s.flags()...), "port "+s[flag], "failed", "in use|another program")
		})
	}
	e.step("a port that clients remember", func(e *env) {
		s := e.newSettings()
		e.startWith(s)
		remembered := e.stores()[illStore].Listen
		e.NoError(e.sidecar.Stop())
		e.listenAt(remembered)
		e.requireOnlyProblem(e.doctor(s.flags()...), "port "+remembered, "failed", "in use|another program")
	})
	e.step("the ports of another sidecar", func(e *env) {
		theirs, ours := e.newSettings(), e.newSettings()
		e.startWith(theirs)
		ours["--listen"] = theirs["--listen"]
		e.requireOnlyProblem(e.doctor(ours.flags()...), "port "+ours["--listen"], "failed", "in use|another")
	})
}

func TestDoctorJudgesTheStorePorts(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	e.step("too few", func(e *env) {
		s := e.newSettings()
		s["--store-ports"] = portRange(e.reservePorts(), 0, smallCluster.Stores-2)
		e.requireOnlyProblem(e.doctor(s.flags()...), "store-ports", "failed", "store-ports")
	})
	e.step("ephemeral", func(e *env) {
		kernelRange, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
		e.NoError(err)
		var first int
		_, err = fmt.Sscan(string(kernelRange), &first)
		e.NoError(err)
		s := e.newSettings()
		s["--store-ports"] = fmt.Sprintf("%d-%d", first, first+99)
		e.requireOnlyProblem(e.doctor(s.flags()...), "store-ports", "warning", "ephemeral")
	})
}

func TestDoctorReportsUnusableStateAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	for name, state := range map[string]struct{ text, finding string }{
		"cut short":          {`{"format": 1, "cluster_id": "7`, "JSON"},
		"of a later version": {`{"format": 2}`, "format 2"},
	} {
		e.step(name, func(e *env) {
			s, file := e.newSettings(), e.writeFile("ports.json", state.text)
			s["--state-dir"] = filepath.Dir(file)
			e.requireOnlyProblem(e.doctor(s.flags()...), "state", "failed", state.finding+".*--reset-state")
			after, err := os.ReadFile(file)
			e.NoError(err)
			e.Equal(state.text, string(after))
		})
	}
	e.step("of another cluster", func(e *env) {
		s := e.newSettings()
		s["--state-dir"] = filepath.Dir(e.writeFile("ports.json", `{"format": 1, "cluster_id": "4242", "stores": []}`))
		// Either of the two settings may be the wrong one.
		e.requireProblem(e.doctor(s.flags()...), "pd "+e.pd[0], "failed", fmt.Sprint(e.cluster.ID, ".*4242.*state-dir.*--reset-state"))
	})
	e.step("below a file", func(e *env) {
		s := e.newSettings()
		s["--state-dir"] = filepath.Join(e.writeFile("file", ""), "state")
		e.requireOnlyProblem(e.doctor(s.flags()...), "state", "failed", "directory|state-dir")
	})
}
