// The sidecar's own read, on the wire.
#pragma once

#include <string>

#include "health/store_health.h"

namespace sidecar {

struct ProbeRequest {
  std::string_view path;
  std::string message;
};

// A RawGet, or for the coprocessor's pool a checksum of no ranges. Each goes through the pool and
// the leader check as a client's read does, but reads no key and touches no lock. With region 0, it
// tries the read pool alone.
ProbeRequest EncodeProbe(const ProbeOrder& order, bool api_v2);

}  // namespace sidecar
