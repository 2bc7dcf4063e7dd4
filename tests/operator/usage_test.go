package operator

import (
	"strings"
	"testing"
)

var subcommands = []string{"check", "status", "explain", "doctor", "pin", "unpin", "mode"}

func TestHelpListsTheSubcommandsAndGivesExamples(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	help := e.succeeded(e.run("--help"))
	_, examples, _ := strings.Cut(help, "Examples:")
	e.GreaterOrEqual(len(linesMatching(examples, `^\s*tikv-sidecar `)), 3, help)
	for _, subcommand := range subcommands {
		e.NotEmpty(linesMatching(help, `^\s+`+subcommand+`\s`), "%s is not listed in:\n%s", subcommand, help)
	}
}

func TestEachSubcommandHasItsOwnHelp(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	admin := e.unusedAddr()
	for subcommand, parts := range map[string][]string{
		"status":  {"--json", "--admin", "--config"},
		"explain": {"--json", "--admin", "--store", "--region", "--limit"},
		"doctor":  {"--json", "--config"},
		"pin":     {"--json", "--admin", "--for", "avoided", "trusted"},
		"unpin":   {"--json", "--admin"},
		"mode":    {"--json", "--admin", "enforce", "observe", "passthrough"},
	} {
		e.step(subcommand, func(e *env) {
			help := e.succeeded(e.run(subcommand, "--admin", admin, "--help"))
			for _, part := range parts {
				e.Contains(help, part)
			}
		})
	}
}

func TestVersionIsOneLine(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.Regexp(`^tikv-sidecar \d+\.\d+\.\d+\S*\n$`, e.succeeded(e.run("--version")))
}

func TestBadUsageExits2AndChangesNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t).withCluster(smallCluster).withSidecar()
	for command, cause := range map[string]string{
		"status extra":                "extra",
		"status --limit 3":            "--limit",
		"explain --store one":         "--store: ",
		"explain --region -1":         "--region: ",
		"explain --limit 0":           "--limit",
		"mode":                        "required",
		"mode sideways":               "enforce, observe or passthrough",
		"pin 1 avoided":               "--for",
		"pin 1 --for 10m":             "required",
		"pin 1 shunned --for 10m":     "shunned",
		"pin one avoided --for 10m":   "store: ",
		"pin 1 avoided --for 10":      "units",
		"pin 1 avoided --for 25h":     "24h",
		"pin 1 avoided --for 0s":      "--for: ",
		"pin 1 avoided --for forever": "--for: ",
		"unpin":                       "required",
		"unpin all":                   "store: ",
	} {
		e.step(command, func(e *env) {
			e.requireFailure(e.ask(strings.Fields(command)...), exitUsage, cause)
			e.requireUnchanged()
		})
	}
}
