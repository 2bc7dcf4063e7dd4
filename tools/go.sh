# shellcheck shell=bash
# Finds or installs a Go new enough for tests/go.mod. Sourced by ./dev, which sets ROOT and
# TOOLS_DIR.

# A link to the GOROOT that an earlier run settled on.
GO_LINK=$TOOLS_DIR/go
# The first Go that can fetch a newer toolchain by itself, and the newest one in the backports.
GO_FIRST_SELF_UPDATING=1.21
GO_IN_BACKPORTS=1.23

# go_is_at_least PROGRAM VERSION
go_is_at_least() {
  local found
  found=$(GOTOOLCHAIN=local "$1" env GOVERSION 2>/dev/null) || return 1
  [[ $found == go* ]] && printf '%s\n' "$2" "${found#go}" | sort --check=quiet --version-sort
}

install_go_from_conda_forge() {
  local version=$1 prefix=$TOOLS_DIR/conda-go
  say "installing Go from conda-forge into $prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "go-nocgo>=$version" >&2 || return 1
  ln -sfn "$prefix/go" "$GO_LINK"
}

# fetch_go_toolchain PROGRAM VERSION: has an older Go download and verify VERSION.
fetch_go_toolchain() {
  local goroot
  say "fetching Go $2 into Go's module cache"
  goroot=$(GOTOOLCHAIN=go$2 "$1" -C / env GOROOT) || die "could not fetch Go $2"
  ln -sfn "$goroot" "$GO_LINK"
}

install_go_through_backports() {
  local version=$1 unpacked=$TOOLS_DIR/backports-go
  has_apt || die "Go $version or newer is missing; install it and put it on PATH"
  need_packages ca-certificates
  say "unpacking Go $GO_IN_BACKPORTS from Debian's backports, to fetch a newer one with"
  unpack_backports "$unpacked" "golang-$GO_IN_BACKPORTS-go" "golang-$GO_IN_BACKPORTS-src"
  fetch_go_toolchain "$unpacked/usr/lib/go-$GO_IN_BACKPORTS/bin/go" "$version"
  rm -rf "$unpacked"
}

install_go() {
  local version=$1
  say "the tests need Go $version or newer, and PATH has none"
  mkdir -p "$TOOLS_DIR"
  if command -v micromamba >/dev/null; then
    install_go_from_conda_forge "$version" && return
    say "conda-forge did not provide Go; trying another way"
  fi
  if go_is_at_least go "$GO_FIRST_SELF_UPDATING"; then
    fetch_go_toolchain go "$version"
  else
    install_go_through_backports "$version"
  fi
}

# Puts a suitable go and gofmt on PATH.
need_go() {
  local version
  version=$(awk '$1 == "go" { print $2 }' "$ROOT/tests/go.mod")
  # Nothing in the tests needs C, and so Go needs no C compiler.
  export CGO_ENABLED=${CGO_ENABLED:-0}
  go_is_at_least go "$version" && return
  # A GOROOT left over from the older Go would mix two toolchains.
  unset GOROOT
  go_is_at_least "$GO_LINK/bin/go" "$version" || install_go "$version"
  PATH=$GO_LINK/bin:$PATH
  go_is_at_least go "$version" || die "could not install Go $version"
}
