// Whether this host's link to one store is worse than the way through a neighbour.
//
// A ping that takes no read pool goes to the store. If it is late, a second goes through the
// neighbour. Only when that one is much quicker is the link at fault: it left later, so a store
// that was merely paused would have answered both together.
#pragma once

#include <optional>

#include "health/time.h"
#include "proto/ids.h"

namespace sidecar {

// Whoever sends a ping must report its end, at the latest after this.
inline constexpr Duration kLinkPingTimeout = 1s;

enum class PingOutcome : uint8_t {
  kAnswered,
  kUnanswered,
  kFailed,
  kDistrusted,  // One side refused the other's certificate, which no detour may get round.
  kNotSent,     // This host lacked the means.
};

class LinkWatch {
 public:
  enum class Doubt : uint8_t { kNone, kOutOfReach, kSlow, kLossy };
  enum class Ping : uint8_t { kNone, kDirect, kThroughNeighbour };

  // For as long as there is one, the link is checked again and again, ever less often.
  void SetDoubt(Doubt doubt);
  // Requests are waiting for the result.
  void Hurry();

  // Call at next_wake(), and send what it returns.
  Ping Wake(Instant now);
  Instant next_wake() const;
  void OnDirect(PingOutcome outcome, Instant now);
  void OnThrough(StoreId neighbour, bool answered, Instant now);

  // Since the doubt arose, a check has ended.
  bool checked() const { return checked_; }
  bool bad() const { return neighbour_ != 0; }
  bool cut() const { return bad() && last_direct_ != PingOutcome::kAnswered; }
  bool lost_both_ways() const { return !bad() && last_direct_ != PingOutcome::kAnswered; }
  bool distrusted() const { return last_direct_ == PingOutcome::kDistrusted; }
  // The one that has proved better, while the link is bad.
  StoreId neighbour() const { return neighbour_; }

 private:
  struct Round {
    Instant began;
    bool must_compare = false;
    std::optional<Duration> direct;
    Instant through_sent = kNever;
    std::optional<Duration> through;  // The maximum, if it failed.
    StoreId neighbour = 0;
  };

  void DoubtNeighbour();
  bool WantsComparison() const;
  void EndRoundIfOver(Instant now);
  void EndCheck(Instant now);

  Doubt doubt_ = Doubt::kNone;
  std::optional<Round> round_;
  Instant next_round_ = kLongAgo;
  Instant check_ended_ = kLongAgo;
  int checks_ = 0;       // Of this doubt.
  int rounds_left_ = 0;  // Good ones in a row that end the check, or the detour.
  int strikes_ = 0;
  bool checked_ = false;
  PingOutcome last_direct_ = PingOutcome::kAnswered;
  StoreId neighbour_ = 0;
};

}  // namespace sidecar
