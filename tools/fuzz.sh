#!/usr/bin/env bash
# Builds the libFuzzer targets of tests/fuzz and runs them. docs/contributors/testing.md describes them.
set -euo pipefail

ROOT=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
BUILD_DIR=$(realpath -m "${SIDECAR_BUILD_DIR:-$ROOT/build}")
TOOLS_DIR=$BUILD_DIR/tools
FUZZ_DIR=$BUILD_DIR/fuzz
SOURCES=$ROOT/tests/fuzz
JOBS=${SIDECAR_FUZZ_JOBS:-$(nproc)}

# shellcheck source=tools/messages.sh
source "$ROOT/tools/messages.sh"
# shellcheck source=tools/debian.sh
source "$ROOT/tools/debian.sh"

PACKAGES=(
  clang-16 libclang-rt-16-dev g++ cmake ninja-build pkg-config protobuf-compiler libprotobuf-dev
  libevent-dev libnghttp2-dev libssl-dev libabsl-dev zlib1g-dev libtomlplusplus-dev libspdlog-dev
  nlohmann-json3-dev
)
TARGETS=(http1 framing wire config state)
# Inputs for the short pass: a few seconds' worth of each.
declare -A RUNS=([http1]=1500 [framing]=3000 [wire]=15000 [config]=10000 [state]=5000)

usage() {
  cat <<TEXT
Usage: ./dev fuzz [--minutes N] [TARGET...]

Runs each target (${TARGETS[*]}) on a fixed number of inputs from a fixed seed.
With --minutes, each runs for that long from a random seed, and keeps its corpus for the next time.
SIDECAR_FUZZ_JOBS sets how many compile or run at once (one per core).
TEXT
}

refuse() {
  say "$*; see ./dev fuzz --help"
  exit 2
}

build() {
  need_packages "${PACKAGES[@]}"
  cmake -S "$SOURCES" -B "$FUZZ_DIR" -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER=clang-16 -DCMAKE_CXX_COMPILER=clang++-16 >/dev/null
  cmake --build "$FUZZ_DIR" --parallel "$JOBS" --target "$@"
}

# run_target TARGET [MINUTES]: prints one line, or the report of a finding.
run_target() {
  local target=$1 minutes=${2:-} log=$FUZZ_DIR/$1.log seeds
  # Named one by one, since the order of a directory differs between file systems.
  seeds=$(printf '%s\n' "$SOURCES/seeds/$target"/* | LC_ALL=C sort | paste -sd,)
  local options=(-seed_inputs="$seeds" -max_len=4096 -timeout=60
    -artifact_prefix="$FUZZ_DIR/findings/$target-")
  [[ ! -f $SOURCES/$target.dict ]] || options+=(-dict="$SOURCES/$target.dict")
  if [[ -n $minutes ]]; then
    mkdir -p "$FUZZ_DIR/corpus/$target"
    options+=(-max_total_time=$((minutes * 60)) "$FUZZ_DIR/corpus/$target")
  else
    # The values that the code compares include addresses, which differ from run to run.
    options+=(-seed=1 -runs="${RUNS[$target]}" -use_cmp=0 -use_memmem=0)
  fi
  if "$FUZZ_DIR/$target" "${options[@]}" >"$log" 2>&1; then
    awk -v target="$target" '$2 == "DONE" {
      printf "%-8s %9d inputs, %5d edges, %5d features\n", target, substr($1, 2), $4, $6 }' "$log"
  else
    grep -v '^#[0-9]' "$log" | tail -n 80 >&2
    say "$target failed; to repeat it: $FUZZ_DIR/$target FILE"
    return 1
  fi
}

main() {
  local minutes='' targets=()
  while (($# > 0)); do
    case $1 in
      -h | --help) usage && return ;;
      --minutes)
        [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || refuse "--minutes takes a whole number above 0"
        minutes=$2
        shift
        ;;
      *)
        [[ -n $1 && -v RUNS[$1] ]] || refuse "unknown target '$1'"
        targets+=("$1")
        ;;
    esac
    shift
  done
  ((${#targets[@]} > 0)) || targets=("${TARGETS[@]}")
  build "${targets[@]}"
  mkdir -p "$FUZZ_DIR/findings"
  # Any version names the frames of a report. Without one they are addresses.
  if command -v llvm-symbolizer >/dev/null; then
    export ASAN_SYMBOLIZER_PATH=${ASAN_SYMBOLIZER_PATH:-$(command -v llvm-symbolizer)}
  fi
  # xargs, unlike a background job, passes Ctrl-C on.
  printf '%s\n' "${targets[@]}" |
    xargs -P "$JOBS" -I{} "${BASH_SOURCE[0]}" --built {} "$minutes" || die "fuzzing found a fault"
}

if [[ ${1:-} == --built ]]; then
  run_target "$2" "$3"
else
  main "$@"
fi
