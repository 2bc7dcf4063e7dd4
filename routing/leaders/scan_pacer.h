#pragma once

#include <algorithm>
#include <utility>

#include "health/time.h"

namespace sidecar {

// When to fetch a page of regions from PD instead of going on one by one. A page costs PD about as
// much as a few dozen lookups, so it has to be earned by demand, and then has to prove useful.
class ScanPacer {
 public:
  // A request needed a region's leader, whether that took a lookup or an earlier page had it.
  void OnDemand() { credit_ = std::min(credit_ + 1, kMostCredit); }

  // True if a scan should start now. Each must be ended with OnScanEnded.
  bool Start(Instant now) {
    if (credit_ < kDemandPerScan || out_ || now < next_scan_) return false;
    if (now > next_scan_ + kLongestPause) pause_ = kFirstPause;
    credit_ -= kDemandPerScan;
    out_ = true;
    return true;
  }

  // The same for one whose caller keeps the pace.
  bool StartUnearned() { return !std::exchange(out_, true); }

  // True if the page was useful, and so the one after it is likely to be.
  bool OnScanEnded(size_t regions_with_news, Instant now) {
    out_ = false;
    const bool useful = regions_with_news >= kUsefulNews;
    next_scan_ = useful ? now : now + pause_;
    pause_ = useful ? kFirstPause : std::min(pause_ * 2, kLongestPause);
    if (!useful) credit_ = 0;
    return useful;
  }

 private:
  static constexpr int kDemandPerScan = 16;
  static constexpr int kMostCredit = 16 * kDemandPerScan;
  static constexpr size_t kUsefulNews = 32;
  static constexpr Duration kFirstPause = 25ms;
  static constexpr Duration kLongestPause = 10s;

  int credit_ = 0;
  bool out_ = false;
  Duration pause_ = kFirstPause;
  Instant next_scan_ = kLongAgo;
};

}  // namespace sidecar
