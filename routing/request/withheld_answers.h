// Keeps one follower's answers for one region from their clients, until the leader has applied all
// that the follower may have shown. Otherwise a later point get at the leader could go back in
// time.
//
// After an answer has come, the follower is asked whom it follows and where its log ends. Once that
// leader has applied as far, the answer is safe: any later leader applies those entries before it
// serves a read. One round of questions serves every answer that came before the round began.
#pragma once

#include <absl/container/btree_map.h>

#include <optional>

#include "health/time.h"

namespace sidecar {

// How long one leader has lately taken to catch up with its followers, in any region. Without it
// each answer would cost a leader that lags many questions, and a fleet's could keep it ill.
class ApplyLag {
 public:
  // It is guessed a little short each time, so that it follows a recovery.
  void OnCaughtUp(Duration waited, Instant now) {
    lag_ = waited * 3 / 4;
    noted_at_ = now;
  }
  Duration Expected(Instant now) const { return now < noted_at_ + kMemory ? lag_ : Duration(); }

 private:
  static constexpr Duration kMemory = 5s;

  Duration lag_{};
  Instant noted_at_ = kLongAgo;
};

class WithheldAnswers {
 public:
  using Id = uint64_t;

  // For a round, and for the leader to catch up.
  static constexpr Duration kPatience = 1s;

  // An index is 0 where there was no proper answer.
  struct Findings {
    bool follows_leader = false;
    uint64_t follower_index = 0;
    uint64_t leader_applied = 0;
  };

  struct Outcome {
    Id id = 0;
    bool safe = false;
  };

  Id Add(Instant now);
  void Remove(Id id) { answers_.erase(id); }

  // kNever during a round, and with nothing to ask for.
  Instant next_round() const;
  // Whether the follower has to be asked too, and not only the leader.
  bool StartRound();
  void EndRound(const Findings& findings, ApplyLag& lag, Instant now);
  // Call after each round, until it gives nothing.
  std::optional<Outcome> TakeOutcome();

 private:
  struct Answer {
    Instant came_at;
    uint64_t index = 0;  // What the leader must have applied; 0 until a round has said.
    std::optional<bool> safe;
  };

  absl::btree_map<Id, Answer> answers_;
  Id last_id_ = 0;
  Id last_in_round_ = 0;
  bool in_round_ = false;
  Instant look_again_at_ = kLongAgo;
};

}  // namespace sidecar
