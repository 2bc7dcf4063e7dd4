package operator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"tikv-sidecar/tests/cluster"
	"tikv-sidecar/tests/harness"
	"tikv-sidecar/tests/harness/wait"
)

const journalLength = 4096

type incidentList struct{ Incidents []harness.Incident }

func (e *env) incidentsOf(storeID uint64) []harness.Incident {
	all, err := e.sidecar.Incidents()
	e.NoError(err)
	return slices.DeleteFunc(all, func(incident harness.Incident) bool { return incident.Store != storeID })
}

// awaitEnd returns the one incident of a store, or of PD for 0.
func (e *env) awaitEnd(storeID uint64) harness.Incident {
	e.t.Helper()
	e.eventually("the incident has ended", func() bool {
		incidents := e.incidentsOf(storeID)
		return len(incidents) > 0 && incidents[0].EndUnixMS != 0
	})
	e.Len(e.incidentsOf(storeID), 1)
	return e.incidentsOf(storeID)[0]
}

func (e *env) incidentsFile() string { return filepath.Join(e.sidecar.StateDir, "incidents.json") }

func (e *env) awaitEndOnDisk() {
	e.t.Helper()
	e.eventually("the incident's end is on disk", func() bool {
		text, err := os.ReadFile(e.incidentsFile())
		e.NoError(err)
		return decode[incidentList](e, string(text)).Incidents[0].EndUnixMS != 0
	})
}

func TestAnIncidentCountsEachRequestOnceAndAgreesWithTheMetrics(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	send := e.openStream()
	e.cluster.Store(illStore).SetFaults(cluster.Faults{ReadPool: cluster.ReadsBusy})
	e.requireBusy(send(e.rawRead(illKey))) // It is held first.
	e.Regexp(fmt.Sprintf(`leaders: %d$`, len(e.cluster.Store(illStore).LedRegions())), e.statusRow(illStore))
	e.Zero(e.incidentsOf(illStore)[0].LeadersMovedUnixMS)
	e.cluster.Store(illStore).MoveLeaders()
	const hinted = journalLength + 100
	for range hinted {
		e.NotNil(send(e.rawRead(illKey)).GetNotLeader())
	}
	e.cluster.Store(illStore).SetFaults(cluster.Faults{})

	incident := e.awaitEnd(illStore)
	e.Equal("half_dead", incident.Cause)
	e.Contains(incident.Evidence, "busy")
	e.Equal(e.cluster.Store(illStore).Addr(), incident.Address)
	e.IsNonDecreasing([]int64{incident.StartUnixMS, incident.LeadersMovedUnixMS, incident.EndUnixMS})
	e.Positive(incident.LongestWaitMS)
	total := 0
	for outcome, count := range incident.Requests {
		e.Equal(e.metric("affected_requests_total", "store", "1", "outcome", outcome), count, outcome)
		total += count
	}
	e.Equal(hinted+1, total)
	e.Equal(e.metric("interventions_total", "action", "hint"), incident.Requests["redirected"])
	e.Equal(1, e.metric("store_incidents_total"))

	counts := fmt.Sprintf("%d redirected, 1 busy", hinted)
	e.Equal([]harness.Incident{incident}, askJSON[incidentList](e, "incidents", "--since", "1h").Incidents)
	e.Contains(e.succeeded(e.ask("incidents")), counts)
	e.NoError(e.sidecar.WaitLog(counts))
	after := time.UnixMilli(incident.EndUnixMS + 1).Format(time.RFC3339Nano)
	e.Empty(askJSON[incidentList](e, "incidents", "--since", after).Incidents)
	e.requireFailure(e.ask("incidents", "--since", "yesterday"), exitUsage, "--since", "2h")
}

func TestInObserveModeAnIncidentSaysWhatWouldHaveBeenDone(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar("--mode", "observe")
	key := e.evictHalfDead(illStore)[0]
	e.readUntilState(illStore, key, "half-dead")
	e.requireBusy(e.send(e.rawRead(key)))
	e.eventually("it has a hint that it would have given", func() bool {
		would := e.incidentsOf(illStore)[0].Would["redirected"]
		return would > 0 && would == e.metric("observed_interventions_total", "action", "hint")
	})
	incident := e.incidentsOf(illStore)[0]
	e.Equal("observe", incident.Mode)
	e.Zero(incident.Requests["redirected"])
	e.Equal(e.metric("requests_total"), incident.Requests["busy"])
	e.Regexp(`busy; in enforce mode: \d+ redirected`, e.succeeded(e.ask("incidents")))
}

func TestAnIncidentOutlivesAnUpgradeARestartAndACrash(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	key := e.evictKilled(illStore)[0]
	e.readUntilState(illStore, key, "down")
	restart := func() error { e.NoError(e.sidecar.Stop()); return e.sidecar.Relaunch() }
	for _, replace := range []func() error{e.sidecar.UpgradeBySignal, func() error { return e.sidecar.Upgrade() }, restart} {
		e.awaitState(illStore, "down")
		e.awaitHint(e.send, key)
		before := e.incidentsOf(illStore)
		e.NoError(replace())
		e.NoError(e.sidecar.WaitReady())
		after := e.incidentsOf(illStore)
		e.Len(after, 1)
		e.Equal(before[0].StartUnixMS, after[0].StartUnixMS)
		e.Equal(before[0].Requests, after[0].Requests)
	}
	e.awaitState(illStore, "down")
	e.NoError(e.cluster.Store(illStore).Heal())
	ended := e.awaitEnd(illStore)
	e.awaitEndOnDisk()
	crashed, err := e.sidecar.Crash(syscall.SIGKILL)
	e.NoError(err)
	e.NoError(e.sidecar.WaitOtherServer(crashed))
	e.Equal([]harness.Incident{ended}, e.incidentsOf(illStore))
	e.Len(linesMatching(e.sidecar.Log(), `store 1 .*incident \d+ ended`), 1)
}

func TestAnIncidentThatCouldNotBeSavedIsSavedOnceItCanBe(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	obstacle := e.incidentsFile() + ".new"
	e.NoError(os.Mkdir(obstacle, 0o700))
	e.readUntilState(illStore, e.evictKilled(illStore)[0], "down")
	e.NoError(e.cluster.Store(illStore).Heal())
	e.awaitEnd(illStore)
	wait.Sleep(e.ctx, time.Second) // The save that its end asks for fails too.
	e.NoFileExists(e.incidentsFile())
	e.NoError(os.Remove(obstacle))
	e.eventually("the file is there", func() bool {
		_, err := os.Stat(e.incidentsFile())
		return err == nil
	})
	e.awaitEndOnDisk()
	e.Len(linesMatching(e.sidecar.Log(), `cannot .*incidents\.json`), 1)
}

func TestADamagedFileOfIncidentsIsSetAsideAndStopsNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	e.NoError(e.sidecar.Stop())
	file := e.incidentsFile()
	e.NoError(os.WriteFile(file, []byte(`{"format":1,"inci`), 0o600))
	e.NoError(e.sidecar.Relaunch())
	e.NoError(e.sidecar.WaitReady())
	e.NoError(e.sidecar.WaitLog("not a whole JSON object"))
	e.FileExists(file + ".old")
}
