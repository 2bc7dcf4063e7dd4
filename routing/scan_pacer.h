#pragma once

#include <algorithm>

#include "health/time.h"

namespace sidecar {

// When to fetch a page of regions from PD instead of going on one by one. A page costs PD about as
// much as a few dozen lookups, so it has to be earned by demand, and then has to prove useful.
class ScanPacer {
 public:
  // Counts a lookup that a page could have saved. True if a scan should start now.
  bool OnAvoidableLookup(Instant now) {
    if (++lookups_ < kLookupsPerScan || out_ || now < next_scan_) return false;
    if (now > next_scan_ + kLongestPause) pause_ = kFirstPause;
    lookups_ = 0;
    out_ = true;
    return true;
  }

  void OnScanEnded(size_t regions_with_news, Instant now) {
    out_ = false;
    const bool useful = regions_with_news >= kUsefulNews;
    next_scan_ = now + (useful ? kShortestPause : pause_);
    pause_ = useful ? kFirstPause : std::min(pause_ * 2, kLongestPause);
  }

 private:
  static constexpr int kLookupsPerScan = 16;
  static constexpr size_t kUsefulNews = 32;
  static constexpr Duration kShortestPause = 10ms;
  static constexpr Duration kFirstPause = 100ms;
  static constexpr Duration kLongestPause = 10s;

  int64_t lookups_ = 0;
  bool out_ = false;
  Duration pause_ = kFirstPause;
  Instant next_scan_ = kLongAgo;
};

}  // namespace sidecar
