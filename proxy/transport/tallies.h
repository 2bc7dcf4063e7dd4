#pragma once

#include <atomic>
#include <cstdint>

namespace sidecar {

// What all threads count together, for the metrics. None of it changes with each request.
struct Tallies {
  std::atomic<int64_t> upstream_connections{0};
  std::atomic<int64_t> client_handshakes_failed{0};
  std::atomic<int64_t> upstream_handshakes_failed{0};
};

inline Tallies tallies;

}  // namespace sidecar
