package operator

import (
	"fmt"
	"slices"
	"strings"

	"tikv-sidecar/tests/harness/ports"
)

// settings maps each of a sidecar's flags to its value.
type settings map[string]string

func portRange(block *ports.Block, first, last int) string {
	return fmt.Sprintf("%d-%d", block.Port(first), block.Port(last))
}

// newSettings returns those of a sidecar that could start.
func (e *env) newSettings() settings {
	block := e.reservePorts()
	return settings{
		"--pd": strings.Join(e.pd, ","), "--listen": block.Addr(0), "--admin": block.Addr(1),
		"--store-ports": portRange(block, 2, ports.BlockSize-1), "--state-dir": e.t.TempDir(),
	}
}

func (s settings) flags() (flags []string) {
	for flag, value := range s {
		flags = append(flags, flag, value)
	}
	return flags
}

// startWith starts the sidecar that the settings describe.
func (e *env) startWith(s settings) {
	e.launchSidecar(s.flags()...)
	e.sidecar.Addr, e.sidecar.AdminAddr = s["--listen"], s["--admin"]
	e.NoError(e.sidecar.WaitReady())
}

type check struct{ Subject, Result, Finding, Fix string }

type diagnosis struct {
	OK     bool
	Checks []check
}

// doctor runs it for a script and for a person, and requires the two to agree.
func (e *env) doctor(flags ...string) diagnosis {
	e.t.Helper()
	asJSON := e.run(append([]string{"doctor", "--json"}, flags...)...)
	asText := e.run(append([]string{"doctor"}, flags...)...)
	e.Empty(asJSON.stderr+asText.stderr, "%v", asJSON)
	report := decode[diagnosis](e, asJSON.stdout)

	failed := slices.ContainsFunc(report.Checks, func(c check) bool { return c.Result == "failed" })
	e.Equal(!failed, report.OK, "%v", asJSON)
	exit := 0
	if failed {
		exit = exitFailure
	}
	e.Equal(exit, asJSON.exit, "%v", asJSON)
	e.Equal(exit, asText.exit, "%v", asText)
	for _, c := range report.Checks {
		e.Contains([]string{"ok", "warning", "failed"}, c.Result)
		e.NotEmpty(c.Finding, "%+v", c)
		e.Equal(c.Result == "ok", c.Fix == "", "a problem, and only a problem, has a fix: %+v", c)
		e.Contains(asText.stdout, c.Subject)
		e.Contains(asText.stdout, c.Fix)
	}
	return report
}

func (d diagnosis) subjects() (subjects []string) {
	for _, c := range d.Checks {
		subjects = append(subjects, c.Subject)
	}
	return subjects
}

func (d diagnosis) problems() []check {
	return slices.DeleteFunc(slices.Clone(d.Checks), func(c check) bool { return c.Result == "ok" })
}

// requireProblem wants a result for a subject, and a pattern in its finding or its fix.
func (e *env) requireProblem(report diagnosis, subject, result, pattern string) {
	e.t.Helper()
	problems := report.problems()
	index := slices.IndexFunc(problems, func(c check) bool { return c.Subject == subject })
	e.NotEqual(-1, index, "nothing is wrong with %s in %+v", subject, report)
	e.Equal(result, problems[index].Result, "%+v", problems[index])
	e.Regexp(pattern, problems[index].Finding+"; "+problems[index].Fix)
}

func (e *env) requireOnlyProblem(report diagnosis, subject, result, pattern string) {
	e.t.Helper()
	e.requireProblem(report, subject, result, pattern)
	e.Len(report.problems(), 1, "%+v", report.problems())
}
