package harness

import "testing"

// CloseAfter closes the sidecar when the test ends. The test fails unless the sidecar stops cleanly,
// and a failed test shows the sidecar's log.
func (s *Sidecar) CloseAfter(t testing.TB) {
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the sidecar's log:\n%s", s.Log())
		}
	})
}
