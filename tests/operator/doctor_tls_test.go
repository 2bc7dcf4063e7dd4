package operator

import (
	"testing"
	"time"

	"tikv-sidecar/tests/harness/certs"
)

func (e *env) settingsWith(pair certs.Pair) settings {
	files, err := pair.Write(e.t.TempDir())
	e.NoError(err)
	s := e.newSettings()
	s["--ca"], s["--cert"], s["--key"] = files.CA, files.Cert, files.Key
	return s
}

func (e *env) withTLSCluster() *certs.Authority {
	config := smallCluster
	config.TLS = certs.NewAuthority("cluster CA")
	e.withCluster(config)
	return config.TLS
}

func TestDoctorFindsNothingWrongWithGoodCertificates(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	spec := certs.SidecarSpec
	spec.NotAfter = time.Now().AddDate(0, 6, 0)
	s := e.settingsWith(e.withTLSCluster().Issue(spec))
	report := e.doctor(s.flags()...)
	e.Empty(report.problems())
	e.Subset(report.subjects(), []string{"certificates", "pd " + e.pd[0], "store 1"})

	e.startWith(s)
	e.Empty(e.doctor(s.flags()...).problems())
	e.True(askJSON[statusReport](e, "status").TLS)
}

func TestDoctorSaysWhatIsWrongWithACertificate(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	authority := e.withTLSCluster()
	issue := func(change func(*certs.Spec)) certs.Pair {
		spec := certs.SidecarSpec
		change(&spec)
		return authority.Issue(spec)
	}
	mismatched := authority.Issue(certs.SidecarSpec)
	mismatched.Key = authority.Issue(certs.SidecarSpec).Key

	for name, bad := range map[string]struct {
		pair            certs.Pair
		result, finding string
	}{
		"expiring":     {issue(func(s *certs.Spec) { s.NotAfter = time.Now().Add(48 * time.Hour) }), "warning", "expires"},
		"expired":      {issue(func(s *certs.Spec) { s.NotAfter = time.Now().Add(-time.Hour) }), "failed", "expired"},
		"without SAN":  {issue(func(s *certs.Spec) { s.Hosts = nil }), "failed", `127\.0\.0\.1`},
		"for a client": {issue(func(s *certs.Spec) { s.Usage = certs.ClientOnly }), "failed", "serverAuth"},
		"another key":  {mismatched, "failed", "does not match"},
	} {
		e.step(name, func(e *env) {
			e.requireProblem(e.doctor(e.settingsWith(bad.pair).flags()...), "certificates", bad.result, bad.finding)
		})
	}
	e.step("of another cluster", func(e *env) {
		s := e.settingsWith(certs.NewAuthority("another CA").Issue(certs.SidecarSpec))
		e.requireProblem(e.doctor(s.flags()...), "pd "+e.pd[0], "failed", `certificate.*\b(ca|CA)\b`)
	})
	e.step("none", func(e *env) {
		e.requireProblem(e.doctor(e.newSettings().flags()...), "pd "+e.pd[0], "failed", "TLS")
	})
}

func TestDoctorSaysThatTheClusterHasNoTLS(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster)
	s := e.settingsWith(certs.NewAuthority("cluster CA").Issue(certs.SidecarSpec))
	e.requireProblem(e.doctor(s.flags()...), "pd "+e.pd[0], "failed", "TLS")
}
