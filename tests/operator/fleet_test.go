package operator

import (
	"strings"
	"testing"

	"tikv-sidecar/tests/harness"
)

type fleetReport struct {
	Hosts    []struct{ Admin, Error, Mode string }
	Subjects []struct {
		Store    uint64
		JudgedBy int      `json:"judged_by"`
		IllFor   []string `json:"ill_for"`
	}
	Incidents []struct {
		harness.Incident
		SeenBy []string `json:"seen_by"`
	}
}

func TestAFleetTellsAnIllStoreFromOneHostsBadWayToIt(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	near := e.in(t).withSidecar()
	far := e.in(t).withSidecar("--detours=false", "--mode", "observe", "--address-map", e.cluster.Store(2).Addr()+"="+e.unusedAddr())
	named := strings.Replace(far.sidecar.AdminAddr, "127.0.0.1", "localhost", 1)
	both := []string{"--admin", near.sidecar.AdminAddr, "--admin", named}
	key := e.evictKilled(3)[0]
	near.awaitState(2, "healthy")
	far.awaitState(2, "down")
	for _, host := range []*env{near, far} {
		host.readUntilState(3, key, "down")
	}

	text := e.succeeded(e.run(append([]string{"status"}, both...)...))
	for _, line := range []string{
		`^Mode observe on 1 of 2 hosts: ` + named, `^PD .* well$`, `^store 1 .* 2 healthy .* well$`,
		`^store 2 .* ill for 1 of 2 hosts: ` + named + `$`, `^store 3 .* 2 down .* ill for all 2 hosts$`,
	} {
		e.Len(linesMatching(text, line), 1, "%s in\n%s", line, text)
	}
	report := decode[fleetReport](e, e.succeeded(e.run(append([]string{"status", "--json"}, both...)...)))
	e.Equal([]string{named}, report.Subjects[2].IllFor)
	e.Equal(2, report.Subjects[2].JudgedBy)

	report = decode[fleetReport](e, e.succeeded(e.run(append([]string{"incidents", "--json"}, both...)...)))
	seenBy := map[uint64][]string{}
	for _, incident := range report.Incidents {
		seenBy[incident.Store] = append(seenBy[incident.Store], incident.SeenBy...)
	}
	e.Equal(map[uint64][]string{2: {named}, 3: {near.sidecar.AdminAddr, named}}, seenBy)
	e.Len(linesMatching(e.succeeded(e.run(append([]string{"incidents"}, both...)...)), `Seen by\s+all 2 hosts$`), 1)

	cutOff := e.in(t)
	cutOff.pd = []string{e.unusedAddr()}
	cutOff.launchSidecar()
	e.NoError(cutOff.sidecar.WaitAlive())
	e.Contains(e.succeeded(e.run(append([]string{"status", "--admin", cutOff.sidecar.AdminAddr}, both...)...)),
		"ill for 1 of 3 hosts: "+cutOff.sidecar.AdminAddr)

	absent := e.unusedAddr()
	got := e.run("status", "--admin", near.sidecar.AdminAddr+", "+absent)
	e.Equal(exitFailure, got.exit, "%v", got)
	e.Contains(got.stderr, "1 of 2 hosts gave no answer")
	e.Len(linesMatching(got.stdout, `^`+absent+`: no sidecar answers|^store 3 `), 2, "%v", got)

	e.requireFailure(e.run(append([]string{"mode", "passthrough"}, both...)...), exitUsage, "several")
	near.requireUnchanged()
}
