// Package packaging checks the Debian package, the manual page, the completions and the
// deployment examples against the binary. It installs nothing and needs no container engine.
package packaging
