package operator

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tikv-sidecar/tests/harness/certs"
)

// `check` neither dials nor listens, so these files may name any address.
const onePD = "pd = 'pd-1:2379'\n"

func (e *env) check(text string) outcome {
	e.t.Helper()
	return e.run("check", "--config", e.writeFile("sidecar.toml", text))
}

// effective returns what `check` prints for a file, which must itself be a file that means the same.
func (e *env) effective(path string) string {
	e.t.Helper()
	printed := e.succeeded(e.run("check", "--config", path))
	e.Equal(printed, e.succeeded(e.check(printed)))
	return printed
}

func (e *env) effectiveOf(text string) string { return e.effective(e.writeFile("sidecar.toml", text)) }

func TestSpellingsOfOneSettingMeanTheSame(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	for name, spellings := range map[string][]string{
		"pd over IPv6": {
			"pd = '[fd00::1]:2379,[fd00::2]:2379'",
			"pd = ['Http://[FD00::1]:2379/', ' [fd00::2]:2379 ',]",
			"\ufeff# Saved on Windows\r\n\r\npd = [\r\n\t\"[fd00::1]:2379\", # Zürich\r\n\t\"[fd00::2]:2379\",\r\n]\r\n",
			"pd = '''\r\n[fd00::1]:2379,\r\n[fd00::2]:2379\r\n'''",
		},
		"listen":      {onePD + "listen = '[::1]:3379'", onePD + "listen = 'HTTP://[0:0::1]:3379/'"},
		"store-ports": {onePD + "store-ports = '20000-20099'", onePD + "store-ports = ' 20000 - 20099 '"},
		"letter case": {
			onePD + "mode = 'observe'\nlog-format = 'json'\nlog-level = 'warning'\nghost-captures = 'wait'",
			onePD + "mode = 'OBSERVE '\nlog-format = 'JSON'\nlog-level = 'Warning'\nghost-captures = 'Wait'",
		},
		"workers": {onePD + "workers = 7", onePD + "workers = '7'"},
		"address-map": {
			onePD + "address-map = ['tikv-1:20160=127.0.0.1:1', 'tikv-2=127.0.0.2']",
			onePD + "address-map = 'tikv-2 = 127.0.0.2, TiKV-1:20160 = 127.0.0.1:1,'",
			onePD + "[address-map]\n'tikv-1:20160' = '127.0.0.1:1'\ntikv-2 = '127.0.0.2'",
		},
		"a switch": {onePD + "insecure-remote-admin = true"},
	} {
		e.step(name, func(e *env) {
			want := e.effectiveOf(spellings[0])
			e.NotEqual(e.effectiveOf(onePD), want, "the setting is not shown")
			for _, spelling := range spellings[1:] {
				e.Equal(want, e.effectiveOf(spelling), spelling)
			}
		})
	}
}

func TestDurationsAndSizesAreWrittenAsInTiKV(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	for _, setting := range []struct{ key, written, shown string }{
		{"drain-timeout", "500ms", "500ms"},
		{"drain-timeout", "90s", "1m30s"},
		{"drain-timeout", "1.5m", "1m30s"},
		{"drain-timeout", "1h2m3s4ms", "1h2m3s4ms"},
		{"drain-timeout", "24h", "1d"},
		{"max-buffered", "512MB", "512MiB"},
		{"max-buffered", "0.5GiB", "512MiB"},
		{"max-buffered", "524288KB", "512MiB"},
		{"max-buffered", "512M", "512MiB"},
		{"max-buffered", "2 GB", "2GiB"},
	} {
		printed := e.effectiveOf(fmt.Sprintf("%s%s = %q", onePD, setting.key, setting.written))
		e.Len(linesMatching(printed, fmt.Sprintf(`^%s = ['"]%s['"]$`, setting.key, setting.shown)), 1, "%s:\n%s", setting.written, printed)
	}
	e.Equal(e.effectiveOf(onePD+"max-buffered = '512MiB'"), e.effectiveOf(onePD+"max-buffered = 536870912"))
}

func TestTheExampleFileShowsTheDefaults(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	example, err := filepath.Abs("../../conf/tikv-sidecar.toml")
	e.NoError(err)
	e.Equal(e.effectiveOf("pd = '127.0.0.1:2379'"), e.effective(example))
}

func TestCheckPrintsPathsThatHoldFromAnyDirectory(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	path := e.writeFile("sidecar.toml", `pd = "HTTPS://pd-1:2379"
ca = "it's tls/ca.crt"
cert = "it's tls/tls.crt"
key = "it's tls/tls.key"
cert-allowed-cn = ["tidb", "TiCDC server"]
state-dir = "state"`)
	dir := filepath.Dir(path)
	_, err := certs.NewAuthority("cluster CA").Issue(certs.SidecarSpec).Write(filepath.Join(dir, "it's tls"))
	e.NoError(err)

	printed := e.effective(path)
	for _, part := range []string{dir + "/it's tls/tls.key", dir + "/state", "TiCDC server"} {
		e.Contains(printed, part)
	}
	e.NotContains(printed, "PRIVATE KEY")
	e.NoDirExists(filepath.Join(dir, "state"), "checking changes nothing")
	e.Equal(printed, e.succeeded(e.runIn(dir, "check", "--config", "sidecar.toml")))
}

func TestAMistakeIsNamedWithItsLineAndKey(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	for line, causes := range map[string][]string{
		"drain_timeout = '1s'":           {`"drain_timeout"`, `did you mean "drain-timeout"`},
		"max-bufferd = '1GiB'":           {`"max-bufferd"`, `did you mean "max-buffered"`},
		"LogLevel = 'info'":              {`"LogLevel"`, `did you mean "log-level"`},
		"listen-crt = 'a.pem'":           {`"listen-crt"`, `did you mean "listen-cert"`},
		"pd-endpoints = 'a:1'":           {`"pd-endpoints"`, `did you mean "pd"`},
		"ca-path = 'ca.pem'":             {`"ca-path"`, `did you mean "ca"`},
		"cert-allowed-cns = ['a']":       {`"cert-allowed-cns"`, `did you mean "cert-allowed-cn"`},
		"take-over = true":               {"take-over"},
		"[security]":                     {"security"},
		"drain-timeout = 15":             {"drain-timeout", "15s"},
		"drain-timeout = '30 sec'":       {"drain-timeout", "30 sec"},
		"drain-timeout = '-1s'":          {"drain-timeout", "-1s"},
		"drain-timeout = 15s":            {"not valid TOML"},
		"max-buffered = '1 gallon'":      {"max-buffered", "GiB"},
		"max-buffered = '99999999999TB'": {"max-buffered", "too large"},
		"log-format = 'xml'":             {"log-format", "json"},
		"log-level = 'loud'":             {"log-level", "warning"},
		"insecure-remote-admin = 'no!'":  {"insecure-remote-admin", "true or false"},
		"address-map = ['tikv-1']":       {"address-map", "FROM=TO"},
		"address-map = ['a:1=b']":        {"address-map", "port"},
		"mode = “observe”":               {"not valid TOML"},
	} {
		e.step(line, func(e *env) {
			file := strings.ReplaceAll("\ufeff# A comment\n"+onePD+"\n"+line+"\n", "\n", "\r\n")
			e.requireFailure(e.check(file), exitUsage, append(causes, "sidecar.toml:4")...)
		})
	}
}

func TestAFileThatCannotBeMeantIsRefused(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	var utf16 strings.Builder
	for _, letter := range onePD {
		utf16.WriteString(string(letter) + "\x00")
	}
	for name, bad := range map[string]struct{ text, cause string }{
		"empty":             {"", "pd"},
		"UTF-16":            {"\xff\xfe" + utf16.String(), "UTF-8"},
		"too long":          {onePD + strings.Repeat("#\n", 1<<20), "limit"},
		"https without TLS": {"pd = 'https://pd-1:2379'", "ca"},
		"half of TLS":       {onePD + "ca = 'ca.pem'", "cert"},
		"open to all":       {onePD + "listen = '0.0.0.0:3379'\nadvertise-host = 'host-1'", "insecure-remote-clients"},
	} {
		e.step(name, func(e *env) { e.requireFailure(e.check(bad.text), exitUsage, bad.cause) })
	}
	e.step("a directory", func(e *env) {
		e.requireFailure(e.run("check", "--config", e.t.TempDir()), exitUsage, "directory")
	})
	e.step("an unknown key with no likeness", func(e *env) {
		got := e.check(onePD + "\"colour\\u001b[2J\" = 'red'")
		e.requireFailure(got, exitUsage, "colour")
		e.NotContains(got.stderr, "did you mean")
		e.requireInert(got.stderr)
	})
}
