// Package relay tests that the sidecar is a faithful gRPC and HTTP relay, and that it fails clearly
// on bad input. Most tests also run with no sidecar in between, which shows that what they expect
// is gRPC's own behaviour.
package relay
