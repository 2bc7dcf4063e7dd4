# shellcheck shell=bash
# Installs third-party TiKV clients with their drivers from tests/clients. Sourced by ./dev, which
# sets ROOT and BUILD_DIR.

CLIENTS=(python rust java ycsb)
DRIVERLESS_CLIENTS='juicefs|tidb|ticdc'
CLIENT_SOURCES=$ROOT/tests/clients
CLIENTS_DIR=$BUILD_DIR/clients
# Holds one program for each client that could be installed.
DRIVERS_DIR=$CLIENTS_DIR/bin

# need_program PROGRAM PACKAGE: takes the one on PATH, wherever it came from.
need_program() {
  command -v "$1" >/dev/null || need_packages "$2"
}

# pip_install VIRTUAL_ENVIRONMENT PIP_ARGUMENT...
pip_install() {
  local environment=$1
  shift
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  [[ -x $environment/bin/pip ]] || python3 -m venv "$environment" || return 1
  "$environment/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: "$@"
}

# write_launcher CLIENT COMMAND...
write_launcher() {
  local launcher=$DRIVERS_DIR/$1
  shift
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${*@Q}" >"$launcher" && chmod +x "$launcher"
}

cargo_for_driver() {
  (cd "$CLIENT_SOURCES/rust" && CARGO_TARGET_DIR=$CLIENTS_DIR/rust cargo "$@")
}

install_python_client() {
  pip_install "$CLIENTS_DIR/python" --requirement "$CLIENT_SOURCES/python/requirements.txt" &&
    write_launcher python "$CLIENTS_DIR/python/bin/python" "$CLIENT_SOURCES/python/driver.py"
}

install_rust_client() {
  command -v cargo >/dev/null || die "cargo is missing, and Debian 12's is too old: use rustup"
  cargo_for_driver build --quiet && write_launcher rust "$CLIENTS_DIR/rust/debug/rust-driver"
}

# The JVM's optimising compiler would take a core from the servers while they are measured.
install_java_client() {
  local output=$CLIENTS_DIR/java
  need_program javac default-jdk-headless
  need_program mvn maven
  mvn --quiet --batch-mode --file "$CLIENT_SOURCES/java/pom.xml" -DoutputDirectory="$output/lib" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies &&
    javac -Xlint:all,-classfile -Werror -proc:none -cp "$output/lib/*" -d "$output/classes" \
      "$CLIENT_SOURCES/java/Driver.java" &&
    write_launcher java java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \
      -cp "$output/classes:$output/lib/*" Driver
}

install_ycsb_client() {
  go -C "$CLIENT_SOURCES/ycsb" build -o "$CLIENTS_DIR/ycsb" . &&
    write_launcher ycsb "$CLIENTS_DIR/ycsb"
}

# install_clients DRILL_ARGUMENT...: installs the clients that are named, or all if none is. One that
# fails is left without a driver, and the drill skips it.
install_clients() {
  local client named=()
  for client in "${CLIENTS[@]}"; do
    [[ " $* " != *" $client "* ]] || named+=("$client")
  done
  ((${#named[@]} > 0)) || [[ " $* " =~ \ ($DRIVERLESS_CLIENTS)\  ]] || named=("${CLIENTS[@]}")
  mkdir -p "$DRIVERS_DIR"
  for client in "${named[@]}"; do
    say "installing the $client client"
    rm -f "$DRIVERS_DIR/$client"
    ("install_${client}_client") >&2 || say "could not install the $client client"
  done
}
