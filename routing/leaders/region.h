#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>

#include "proto/ids.h"

namespace sidecar {

struct Replicas {
  Epoch epoch;
  // The peers that can lead: no learner, witness or down peer. Those whose log lags come last.
  absl::InlinedVector<Peer, 3> voters;
  uint8_t lagging = 0;
  // These count towards the size of a quorum too.
  uint8_t lost_voters = 0;
  uint8_t witnesses = 0;
};

// What PD says of one region.
struct RegionReport {
  RegionId id = 0;
  Replicas replicas;  // No voters: PD knows no such region.
  std::optional<Peer> leader;
};

}  // namespace sidecar
