// Package conformance holds the simulator to what real servers answer. Its tests send single requests
// to a test bed, and have one set of expectations for both kinds. They use real servers if
// SIDECAR_TEST_REAL names the directory of their binaries.
package conformance
