// Bounds the reads that are done twice. One that is only moved costs nothing here.
//
// Hedges that lose come to one in 200 reads, and hedges that win to one in 20.
#pragma once

#include <algorithm>

#include "health/time.h"

namespace sidecar {

class HedgeBudget {
 public:
  void OnRead() { tokens_ = std::min(tokens_ + kEarnedByARead, kMostTokens); }

  bool Allows(Instant now) {
    // A quiet client earns too little by its reads.
    if (now >= refilled_at_ + kRefillPeriod) {
      refilled_at_ = now;
      if (tokens_ < kFirstTokens) ++tokens_;
    }
    return tokens_ >= 1;
  }

  void Spend(double hedges) { tokens_ = std::max(tokens_ - hedges, -kMostTokens); }
  void OnWon() { tokens_ += kRefundOfAWin; }

  // From 0 to 1.
  double share_left() const { return std::clamp(tokens_ / kFirstTokens, 0.0, 1.0); }

 private:
  static constexpr double kEarnedByARead = 0.005;
  static constexpr double kRefundOfAWin = 0.9;
  static constexpr double kFirstTokens = 10;
  static constexpr double kMostTokens = 100;
  static constexpr Duration kRefillPeriod = 10s;

  double tokens_ = kFirstTokens;
  Instant refilled_at_ = kLongAgo;
};

}  // namespace sidecar
