// Package links tests the sidecar across a link that loses packets, in a network namespace of its own.
// The tests are skipped for a user who may not make one.
package links
