# shellcheck shell=bash
# Builds the Debian package. Sourced by ./dev, which sets ROOT, BUILD_DIR and SIDECAR_BIN.

# compile_with FLAGS
compile_with() {
  cmake -S "$ROOT" -B "$BUILD_DIR" -G Ninja --log-level=WARNING -DCMAKE_CXX_FLAGS="-flto=auto $1"
  cmake --build "$BUILD_DIR" --target tikv-sidecar
}

# Compiles the sidecar, profiles it under the benchmark, and compiles it again by that profile. Code
# that the benchmark does not reach, which is all steering, is optimised as usual.
build_by_profile() {
  local bench=$BUILD_DIR/bench
  need_packages "${BUILD_PACKAGES[@]}"
  need_go
  compile_with -fprofile-generate
  find "$BUILD_DIR" -name '*.gcda' -delete
  go -C "$ROOT/tests" build -o "$bench" ./cmd/bench
  "$bench" --paths sidecar --rounds 2 unary-1 unary-64 stream-16 stream-large tls-stream-16 tso \
    cdc-feed client-go >/dev/null || die "the benchmark could not profile the sidecar"
  compile_with "-fprofile-use -fprofile-correction -fprofile-partial-training -Wno-missing-profile"
}

# from_help FORMAT FILE
from_help() {
  mkdir -p "$(dirname "$2")"
  "$ROOT/packaging/describe.sh" "$SIDECAR_BIN" "$1" >"$2"
}

# template_of UNIT: prints tikv-sidecar@.service, which differs only in its config and its state.
template_of() {
  sed -e 's|^Description=.*|& (%i)|' \
    -e 's|/etc/tikv-sidecar\.toml|/etc/tikv-sidecar/%i.toml|' \
    -e 's|^StateDirectory=.*|&/%i|' "$1"
}

# stage_files TREE: lays out what the package installs.
stage_files() {
  local tree=$1 share=$1/usr/share docs=$1/usr/share/doc/tikv-sidecar units=$1/lib/systemd/system
  # Naming the component spares install_manifest.txt, which is root's after a `sudo cmake --install`.
  DESTDIR=$tree cmake --install "$BUILD_DIR" --component Unspecified --prefix /usr --strip >/dev/null
  mkdir -p "$tree/etc/tikv-sidecar" "$units"
  mv "$docs/examples/tikv-sidecar.service" "$units/"
  template_of "$units/tikv-sidecar.service" >"$units/tikv-sidecar@.service"
  cp "$ROOT"/packaging/examples/* "$docs/examples/"
  # Written out, so that `doctor` looks at the service's state when it is run from a shell.
  sed 's|^# state-dir = .*|state-dir = "/var/lib/tikv-sidecar"|' "$ROOT/conf/tikv-sidecar.toml" \
    >"$tree/etc/tikv-sidecar.toml"
  cp -r "$ROOT/docs/." "$ROOT/packaging/debian/copyright" "$docs/"
  from_help bash "$share/bash-completion/completions/tikv-sidecar"
  from_help zsh "$share/zsh/vendor-completions/_tikv-sidecar"
  from_help fish "$share/fish/vendor_completions.d/tikv-sidecar.fish"
  from_help man "$share/man/man1/tikv-sidecar.1"
  gzip -9n "$share/man/man1/tikv-sidecar.1"
}

# stage_control TREE VERSION ARCHITECTURE
stage_control() {
  local tree=$1 libraries size
  libraries=$("$ROOT/packaging/library-packages.sh" "$tree/usr/bin/tikv-sidecar")
  size=$(du -sk --apparent-size "$tree" | cut -f1)
  mkdir "$tree/DEBIAN"
  cp "$ROOT"/packaging/debian/{conffiles,postinst,prerm,postrm} "$tree/DEBIAN/"
  sed "s/@VERSION@/$2/; s/@ARCHITECTURE@/$3/; s/@SIZE@/$size/; s/@LIBRARIES@/$libraries/" \
    "$ROOT/packaging/debian/control" >"$tree/DEBIAN/control"
  (cd "$tree" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
}

# build_package [DIRECTORY]: SIDECAR_PACKAGE_REVISION numbers the packages of one version.
build_package() {
  has_apt || die "the package can only be built on Debian or a system derived from it"
  need_packages dpkg-dev
  local tree=$BUILD_DIR/package revision=${SIDECAR_PACKAGE_REVISION:-1} version architecture archive
  [[ $revision =~ ^[0-9][A-Za-z0-9.+~]*$ ]] ||
    usage_error "SIDECAR_PACKAGE_REVISION must be a Debian revision, such as 2"
  version=$("$SIDECAR_BIN" --version | cut -d' ' -f2)-$revision
  architecture=$(dpkg --print-architecture)
  archive=${1:-$BUILD_DIR}/tikv-sidecar_${version}_$architecture.deb
  rm -rf "$tree"
  stage_files "$tree"
  stage_control "$tree" "$version" "$architecture"
  chmod -R u=rwX,go=rX,g-s "$tree"
  dpkg-deb --root-owner-group --build "$tree" "$archive" >/dev/null
  rm -rf "$tree"
  say "built $archive"
}
