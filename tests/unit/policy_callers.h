// One caller in the simulated World: a client that follows hints without sleeping, together with
// the KV adapter's part of each of its requests.
#pragma once

#include "tests/unit/policy_world.h"

namespace sidecar::simulated {

class Caller {
 public:
  // Callers share `cache`, which maps a region to the store that is taken for its leader.
  Caller(World& world, std::vector<StoreId>& cache, Duration think_time);
  Caller(Caller&&) = delete;

  // No operation begins after this.
  void Stop() { stopped_ = true; }

  bool idle() const { return idle_; }
  int64_t operations() const { return operations_; }

 private:
  void BeginOperation();
  void Attempt();
  void Send();
  void Watch();
  void Ask(Stage stage);
  void OnTreated(const Treatment& treatment);
  void OnVerdict(Stage stage, const Verdict& verdict);
  void OnHint(StoreId leader);
  void Retry(Duration sleep, StoreId next_store);
  void Succeed();
  void EndAttempt();
  void Report(Signal signal);
  // Dropped if the attempt has ended by then.
  void During(Duration delay, absl::AnyInvocable<void()> event);
  StoreStatus store_status() const { return world_.router().StatusOf(store_); }

  World& world_;
  std::vector<StoreId>& cache_;
  Duration think_time_;
  bool stopped_ = false;
  bool idle_ = false;
  int64_t operations_ = 0;

  RegionId region_ = 0;
  const Command* command_ = nullptr;
  uint64_t changes_seen_ = 0;
  int hints_in_unchanged_world_ = 0;

  uint64_t attempt_ = 0;
  StoreId store_ = 0;
  Instant deadline_;
  Instant sent_at_;
  Instant left_alone_in_;
  Ticket ticket_ = 0;
  int sends_ = 0;
  bool follower_may_serve_ = false;
};

}  // namespace sidecar::simulated
