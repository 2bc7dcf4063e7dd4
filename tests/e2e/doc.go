// Package e2e tests the sidecar binary between unmodified client-go and the simulated cluster.
//
// Most tests have the subtests "direct" and "sidecar". The direct one shows that the test and the
// simulator are sound, or that the fault is real. Tests assert results, counts and order; their
// timeouts only end a run that has already failed.
//
// With SIDECAR_TEST_PD set to the PD addresses of a real cluster, the tests that need no fault run
// against that cluster, and the others are skipped.
package e2e
