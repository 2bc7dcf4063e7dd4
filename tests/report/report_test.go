package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func sample() *Report {
	var r Report
	r.AddLowerBound("half-dead", "direct", "recovery_ms", 60000)
	r.Add("half-dead", "sidecar", "recovery_ms", 112.6)
	r.Add("half-dead", "sidecar", "detect_ms", 12.34)
	return &r
}

func TestTableMarksMissingAndAbandonedFigures(t *testing.T) {
	var table strings.Builder
	if err := sample().WriteTable(&table); err != nil {
		t.Fatal(err)
	}
	want := `case       path     recovery_ms  detect_ms
half-dead  direct   >60000       -
half-dead  sidecar  113          12.3
`
	if table.String() != want {
		t.Errorf("got\n%swant\n%s", table.String(), want)
	}
}

func TestJSONHasOneLinePerFigure(t *testing.T) {
	path := filepath.Join(t.TempDir(), "figures.json")
	if err := sample().WriteJSONFile(path); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(path)
	want := `{"case":"half-dead","path":"direct","metric":"recovery_ms","value":60000}
{"case":"half-dead","path":"sidecar","metric":"recovery_ms","value":112.6}
{"case":"half-dead","path":"sidecar","metric":"detect_ms","value":12.34}
`
	if string(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
