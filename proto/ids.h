// The names of things in a TiKV cluster. PD allocates all ids, and never hands out 0.
#pragma once

#include <cstdint>

namespace sidecar {

using ClusterId = uint64_t;
using StoreId = uint64_t;
using RegionId = uint64_t;
using PeerId = uint64_t;

struct Epoch {
  uint64_t conf_version = 0;  // Counts membership changes.
  uint64_t version = 0;       // Counts splits and merges.

  bool operator==(const Epoch&) const = default;
};

// One replica of a region.
struct Peer {
  PeerId id = 0;
  StoreId store = 0;

  bool operator==(const Peer&) const = default;
};

// Whom a request is addressed to.
struct Route {
  RegionId region = 0;
  Epoch epoch;
  Peer peer;

  bool operator==(const Route&) const = default;
};

}  // namespace sidecar
