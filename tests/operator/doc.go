// Package operator uses the sidecar binary as an operator does: through its subcommands, its config
// file, its admin API, its metrics and its log.
//
// Every command is given addresses and a state directory that the test has reserved, so none can
// reach a sidecar that runs on this host with the defaults.
package operator
