# shellcheck shell=bash
# How ./dev talks to its user. Standard output is left to the chore itself.

say() {
  printf 'dev: %s\n' "$*" >&2
}

die() {
  say "$@"
  exit 1
}

usage_error() {
  say "$*; see ./dev help"
  exit 2
}
