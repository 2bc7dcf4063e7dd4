#!/bin/sh
# Prints the Debian packages that a binary's libraries come from, as a Depends line has them.
set -eu

binary=$(realpath "${1:?Usage: $0 BINARY}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# dpkg-shlibdeps works only in what looks like a source package.
mkdir -p debian/tree/DEBIAN
touch debian/control
cp "$binary" debian/tree/binary
dpkg-shlibdeps --warnings=0 -O debian/tree/binary >found
sed 's/^shlibs:Depends=//' found
