// How long a supervisor waits before it starts a server again, and when it gives up.
#pragma once

#include <optional>

#include "health/time.h"

namespace sidecar {

class CrashLoop {
 public:
  // A server that has lasted this long ends the loop.
  static constexpr Duration kSoundLife = 10s;
  static constexpr int kMostCrashes = 16;

  // Nothing when it is time to give up.
  std::optional<Duration> PauseAfter(Duration life) {
    crashes_ = life >= kSoundLife ? 1 : crashes_ + 1;
    if (crashes_ >= kMostCrashes) return std::nullopt;
    return crashes_ <= kCrashesWithoutPause ? 0ms : 50ms * (1 << (crashes_ - kCrashesWithoutPause));
  }

 private:
  static constexpr int kCrashesWithoutPause = 10;

  int crashes_ = 0;
};

}  // namespace sidecar
