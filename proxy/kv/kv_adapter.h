// One worker's share of the KV protocol: its stores, and its questions to the control loop.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "proxy/kv/store_service.h"
#include "proxy/kv/sweeper.h"
#include "proxy/link/control_link.h"
#include "routing/request/request.h"

namespace sidecar {

// For each worker. Past it, a request goes unobserved.
inline constexpr size_t kMaxShadows = 16'384;

class KvAdapter final : Reports {
 public:
  KvAdapter(Loop& loop, ControlLink& control, StoreService::Dispatch dispatch, size_t worker_index);

  void Update(const StoreView& view);
  void ForEachStore(absl::FunctionRef<void(Service&)> visit);
  void PublishBacklogs();
  // Null for a store that is unknown, or a tombstone.
  StoreService* FindStore(StoreId store);
  // The store that a client means by `address`, which is a listener's or a real one.
  StoreService* FindStoreAt(std::string_view address);

  // `on_answer` is never called from here, and not at all once the result has been dropped.
  [[nodiscard]] OpenQuestion Ask(const Question& question, OnWhereabouts on_answer);
  void OnAnswer(Ticket ticket, const Whereabouts& whereabouts);

  // Counts it here, where it cannot be lost.
  void Record(const Intervention& intervention) override;
  // For what has no machine to give its outcome.
  void RecordEnd(const Intervention& intervention, const Command& command);
  void ReportDenial(RegionId region, StoreId store) override {
    control_.ReportDenial(region, store);
  }

  void Observe(Request shadow);

  Sweeper& sweeper() { return sweeper_; }
  WorkerContext& context() { return context_; }
  const StoreService::Dispatch& dispatch() const { return dispatch_; }
  Loop& loop() const { return loop_; }
  size_t worker_index() const { return last_ticket_ % kMaxWorkers; }

 private:
  class Shadow;

  void Report(StoreId store, const Evidence& evidence) override {
    control_.Report(store, evidence);
  }

  void ReportLatency(StoreId store, const LatencySample& sample) override {
    control_.ReportLatency(store, sample);
  }
  void ReportSlowScore(StoreId store, uint64_t score) override {
    control_.ReportSlowScore(store, score);
  }
  void ReportLeaderLeft() override { control_.ReportLeaderLeft(); }

  Loop& loop_;
  ControlLink& control_;
  StoreService::Dispatch dispatch_;
  Ticket last_ticket_;
  absl::flat_hash_map<Ticket, std::weak_ptr<OnWhereabouts>> askers_;
  WorkerContext context_;
  Sweeper sweeper_{loop_};
  // Tombstones stay, since calls elsewhere may still refer to them. The port range bounds them.
  absl::flat_hash_map<StoreId, std::unique_ptr<StoreService>> stores_;
  absl::flat_hash_map<const Shadow*, std::shared_ptr<Shadow>> shadows_;
};

}  // namespace sidecar
