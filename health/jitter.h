#pragma once

#include <cstdint>
#include <random>

#include "health/time.h"

namespace sidecar {

// Spreads periodic work, so that many sidecars do not act in step. The same seed, the same run.
class Jitter {
 public:
  explicit Jitter(uint64_t seed) : random_(seed) {}

  // Between 0.75 and 1.25 times `period`.
  Duration Around(Duration period) { return period * 3 / 4 + UpTo(period / 2); }

  Duration UpTo(Duration limit) {
    return Duration(std::uniform_int_distribution<Duration::rep>(0, limit.count())(random_));
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace sidecar
