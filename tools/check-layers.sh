#!/usr/bin/env bash
# Usage: check-layers.sh SOURCE_ROOT
#
# Checks that includes point one way (proxy -> routing -> health -> proto) and that the policy
# in health/ and routing/ stays pure, which is what lets tests run it on simulated time.
set -euo pipefail

cd "${1:?usage: check-layers.sh SOURCE_ROOT}"

INCLUDE='^\s*#\s*include\s*["<]'
IO_HEADERS='(event2|nghttp2|openssl|prometheus|spdlog|sys|net|netinet|arpa)/'
IO_HEADERS+='|(unistd|fcntl|netdb|poll|stdio)\.h|(cstdio|fstream|iostream|filesystem|thread)>'
CLOCK_READ='::now\s*\(|absl::(Now|GetCurrentTimeNanos)\b|\b(clock_gettime|gettimeofday)\s*\('
CLOCK_READ+='|\btime\s*\(\s*(nullptr|NULL|0|&)'

violations=0

# forbid RULE PATTERN DIRECTORY...: reports each C++ line that matches.
forbid() {
  local rule=$1 pattern=$2 matches
  shift 2
  # grep exits 1 when nothing matches, and 2 when it could not look.
  matches=$(grep -rnE --include='*.cc' --include='*.h' -e "$pattern" "$@") || (($? == 1))
  [[ -n $matches ]] || return 0
  printf '%s:\n%s\n\n' "$rule" "$matches"
  violations=$((violations + 1))
}

forbid "proto/ includes no other layer" "$INCLUDE(health|routing|proxy|conf)/" proto
forbid "health/ includes only proto/" "$INCLUDE(routing|proxy|conf)/" health
forbid "routing/ includes only health/ and proto/" "$INCLUDE(proxy|conf)/" routing
# Within proxy/, each tier includes only itself and those before it.
tiers=("transport tls" relay link "kv pd" "cdc etcd" worker "control admin" "lifecycle commands" main)
for index in "${!tiers[@]}"; do
  later="${tiers[*]:index+1}"
  [[ -n $later ]] || break
  read -ra directories <<<"${tiers[index]}"
  forbid "proxy/{${tiers[index]// /,}}/ includes none of $later" \
    "${INCLUDE}(proxy/(${later// /|})|conf)/" "${directories[@]/#/proxy/}"
done
forbid "conf/ lies between proxy/main/ and the rest" "${INCLUDE}conf/" proxy/*.{h,cc}
forbid "only what reports to operators knows the states' names" 'StoreState::|IsServing|IsIll' \
  routing proxy/{transport,relay,link,kv,pd,cdc,etcd,worker,control}
forbid "includes are spelled from the root" "$INCLUDE\.\./" proto health routing proxy conf
forbid "health/ and routing/ do no I/O" "$INCLUDE($IO_HEADERS)" health routing
forbid "health/ and routing/ take the time as an argument" "$CLOCK_READ" health routing

((violations == 0))
