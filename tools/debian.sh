# shellcheck shell=bash
# Gets what is missing from Debian's packages. Sourced by ./dev, which sets TOOLS_DIR.

UNPACKED_DIR=$TOOLS_DIR/debian
# Debian keeps servers in sbin, which an ordinary user's PATH lacks.
PATH=$PATH:/usr/sbin:$UNPACKED_DIR/usr/bin:$UNPACKED_DIR/usr/sbin
package_lists_are_fresh=false

has_apt() {
  command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "sudo is missing; run this as root, then try again: $*"
  fi
}

refresh_package_lists() {
  $package_lists_are_fresh && return
  # One unreachable third-party source fails the update, yet Debian's own lists may be fine.
  as_root apt-get update -qq >&2 || say "apt-get update failed; going on with the lists at hand"
  package_lists_are_fresh=true
}

is_installed() {
  dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# need_packages PACKAGE...: installs those that are missing.
need_packages() {
  if ! has_apt; then
    say "this is not Debian; assuming that you have the equivalents of: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing Debian packages: ${missing[*]}"
  refresh_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 || die "could not install ${missing[*]}"
}

# download_packages DIRECTORY [APT OPTION...] PACKAGE...: leaves only those .deb files there.
download_packages() {
  local directory=$1
  shift
  rm -rf "$directory"
  mkdir -p "$directory"
  # apt's own unprivileged user may not be able to write below the checkout.
  (cd "$directory" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$@" >&2)
}

# Prints the shared-library packages that a .deb file depends on. Scripts for web pages are none.
libraries_of() {
  dpkg-deb --field "$1" Depends | tr ',' '\n' | awk '$1 ~ /^(lib|zlib)/ && $1 !~ /^libjs-/ { print $1 }'
}

# need_server PROGRAM PACKAGE: puts PROGRAM on PATH. Installing a server's package would start
# it as a system service, so the package is only unpacked and just its libraries are installed.
need_server() {
  local program=$1 package=$2 downloads=$TOOLS_DIR/downloads libraries
  command -v "$program" >/dev/null && return
  has_apt || die "$program is missing; install it and put it on PATH"
  say "unpacking Debian's $package into $UNPACKED_DIR (no service is installed)"
  refresh_package_lists
  download_packages "$downloads" "$package" || die "could not download $package"
  mapfile -t libraries < <(libraries_of "$downloads"/*.deb)
  need_packages "${libraries[@]}"
  dpkg-deb --extract "$downloads"/*.deb "$UNPACKED_DIR"
  rm -rf "$downloads"
  command -v "$program" >/dev/null || die "Debian's $package does not hold $program"
}

# unpack_backports DIRECTORY PACKAGE...: unpacks packages of Debian 12's backports. It keeps
# package lists of its own, so it leaves the system's sources alone.
unpack_backports() {
  local destination=$1 state=$TOOLS_DIR/backports-apt archive mirror
  shift
  local options=(
    -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$state/lists" -o Dir::Cache="$state/cache"
    -o APT::Sandbox::User="$(id -un)"
  )
  [[ -n $(debian_mirror) ]] || refresh_package_lists
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die "no Debian 12 mirror is among apt's sources"
  mkdir -p "$state/lists/partial" "$state/cache" "$destination"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "$mirror bookworm-backports main" >"$state/sources.list"
  apt-get update -qq "${options[@]}" >&2 || die "could not read Debian's backports"
  download_packages "$state/downloads" "${options[@]}" "$@" || die "could not download $*"
  for archive in "$state"/downloads/*.deb; do
    dpkg-deb --extract "$archive" "$destination"
  done
  rm -rf "$state"
}

# Prints the mirror that this system takes Debian 12 from, which carries the backports too.
# It prints nothing until apt has package lists.
debian_mirror() {
  # shellcheck disable=SC2016 # $(REPO_URI) is apt's placeholder, not the shell's.
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | sed -n 1p
}
