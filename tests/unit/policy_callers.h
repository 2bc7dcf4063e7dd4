// A client in the simulated World. It follows hints without sleeping, and checks every answer that
// it is given against what has really happened.
#pragma once

#include "tests/unit/policy_sidecar.h"

namespace sidecar::simulated {

class Client {
 public:
  // Operations begin at random, `period` apart on average, while fewer than `callers` are open.
  Client(World& world, Mode mode, int callers, Duration period, const Cures& cures = {});
  Client(Client&&) = delete;

  // No operation begins after this.
  void Stop() { stopped_ = true; }

  Sidecar& sidecar() { return sidecar_; }
  int open_operations() const { return open_; }
  const BySecond& successes() const { return successes_; }
  // Transactional reads that took over 100 ms, by when they began.
  const BySecond& slow_reads() const { return slow_reads_; }
  // Those that the sidecar made, named as in its metrics.
  const std::map<std::string, int>& answers() const { return answers_; }

 private:
  struct Operation {
    RegionId region = 0;
    const Command* command = nullptr;
    bool at_latest = false;  // A read at the maximum timestamp.
    bool at_any_replica = false;
    uint64_t seen_at_start = 0;
    Instant began;
    uint64_t attempt = 0;
    int failures = 0;
    uint64_t changes_seen = 0;
    int hints_in_unchanged_world = 0;
  };
  using Running = std::shared_ptr<Operation>;

  void Begin();
  void Attempt(const Running& operation);
  void Check(const ClientRequest& request, Instant deadline, const Action& action);
  void OnAnswer(const Running& operation, const Action& action, const Response& response);
  void Retry(const Running& operation, Duration sleep, StoreId next_store);
  void BackOff(const Running& operation);

  World& world_;
  Sidecar sidecar_;
  int callers_;
  Duration period_;
  std::minstd_rand arrivals_;     // Its own, so that every run of a seed has the same operations.
  std::vector<StoreId> leaders_;  // By region.
  bool stopped_ = false;
  int open_ = 0;
  BySecond successes_;
  BySecond slow_reads_;
  std::map<std::string, int> answers_;
  std::map<RegionId, Instant> told_not_found_at_;
};

}  // namespace sidecar::simulated
