# shellcheck shell=bash
# Checks and formats the sources. Sourced by ./dev, which sets ROOT, BUILD_DIR and TOOLS_DIR.

CPP_DIRECTORIES=(proto health routing proxy conf tests/unit tests/fuzz)
RUFF_VERSION=0.17.8

# cpp_files FIND_TEST...: prints the matching C++ files, each ended by a NUL.
cpp_files() {
  find "${CPP_DIRECTORIES[@]/#/$ROOT/}" -type f \( "$@" \) -print0 | sort -z
}

check_cpp_format() {
  cpp_files -name '*.cc' -o -name '*.h' | xargs -0 clang-format-16 --dry-run --Werror
}

check_layers() {
  "$ROOT/tools/check-layers.sh" "$ROOT"
}

check_shell() {
  (cd "$ROOT" && shellcheck --external-sources dev .ci/run tools/*.sh packaging/*.sh \
    packaging/debian/{postinst,prerm,postrm})
}

check_go_format() {
  local unformatted
  unformatted=$(gofmt -l "$ROOT/tests") || return 1
  [[ -z $unformatted ]] || {
    printf 'not formatted:\n%s\n' "$unformatted"
    return 1
  }
}

check_go_vet() {
  go -C "$ROOT/tests" vet ./...
}

ruff_on_driver() {
  pip_install "$TOOLS_DIR/ruff" "ruff==$RUFF_VERSION" &&
    "$TOOLS_DIR/ruff/bin/ruff" "$@" --quiet --no-cache "$CLIENT_SOURCES/python"
}

check_python() {
  ruff_on_driver format --diff && ruff_on_driver check
}

# rustfmt_on_driver FLAG...: Rust is not worth installing for one file.
rustfmt_on_driver() {
  if rustfmt --version &>/dev/null; then
    rustfmt --edition 2021 "$@" "$CLIENT_SOURCES/rust/src/main.rs"
  else
    say "rustfmt is missing; skipping the Rust driver"
  fi
}

check_rust_format() {
  rustfmt_on_driver --check
}

# These compile a whole client, so they run only where ./dev drill clients has installed it.
check_installed_drivers() {
  if [[ -x $DRIVERS_DIR/ycsb ]]; then
    go -C "$CLIENT_SOURCES/ycsb" vet . || return 1
  fi
  [[ ! -x $DRIVERS_DIR/rust ]] || cargo_for_driver clippy --quiet -- --deny warnings
}

check_clang_tidy() {
  local directory=$BUILD_DIR/lint
  # Most of the time goes on the libraries' headers, so the product is checked a layer at a time.
  cmake -S "$ROOT" -B "$directory" -G Ninja --log-level=WARNING -DSIDECAR_BUILD_TESTS=ON \
    -DSIDECAR_WERROR=ON -DSIDECAR_UNITY_BY_LAYER=ON || return 1
  cmake --build "$directory" --target sidecar_generated reference_generated || return 1
  # The compile commands are GCC's, and clang counts the warnings it hides in system headers.
  printf '%s\0' "$directory"/{tests/unit/,}CMakeFiles/*/Unity/*.cxx "$ROOT"/proxy/main/main.cc \
    "$ROOT"/tests/unit/policy_{world,sidecar,callers}.cc "$ROOT"/tests/fuzz/*.cc |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy-16 -p "$directory" --quiet --warnings-as-errors='*' \
      --config-file="$ROOT/.clang-tidy" \
      --extra-arg=-Wno-unknown-warning-option --extra-arg=-Wno-ignored-optimization-argument 2>&1 |
    sed -E '/^[0-9]+ warnings? generated\.$/d'
}

# Runs every check, quickest first, so that one run shows all that is wrong.
lint_sources() {
  local check failed=()
  for check in layers cpp_format go_format rust_format python shell go_vet installed_drivers \
    clang_tidy; do
    say "checking ${check//_/ }"
    "check_$check" || failed+=("$check")
  done
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]} (./dev format mends formatting)"
  say "all checks passed"
}

format_sources() {
  cpp_files -name '*.cc' -o -name '*.h' | xargs -0 clang-format-16 -i
  gofmt -w "$ROOT/tests"
  ruff_on_driver format
  rustfmt_on_driver --quiet
}
