package history_test

import (
	"testing"

	"tikv-sidecar/tests/history"
)

func TestMain(m *testing.M) {
	defer history.ScaleDownClient()()
	m.Run()
}
