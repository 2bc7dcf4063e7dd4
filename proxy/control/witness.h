// Watches what the clients get from each store and from PD, and keeps the incidents.
#pragma once

#include "health/incidents.h"
#include "proxy/admin/metrics.h"
#include "proxy/control/state_writer.h"
#include "proxy/worker/worker_pool.h"

namespace sidecar {

class Witness final : Incidents::Observer {
 public:
  // All of these must outlive the loop's run.
  struct Parts {
    Loop& loop;
    Metrics& metrics;
    WorkerPool& workers;
    const PdView& pd;
    StateWriter& writer;
  };

  explicit Witness(Parts parts);

  void Restore(std::vector<Incident> saved);
  // Its status has changed.
  void LookAt(StoreId store);
  void LookAtAll();
  void OnLeaderMoved(StoreId store);
  // It has left the cluster.
  void Forget(StoreId store);
  // For the next process.
  void Save();
  void SaveLast();
  // The next process carries on with the open incidents.
  void Retire() { retired_ = true; }

  const Incidents& incidents() const { return incidents_; }

 private:
  // Totals, as of the last look.
  struct Seen {
    OutcomeCounts requests;
    OutcomeCounts would;
    uint64_t denials = 0;
    bool leader_moved = false;  // Since then.
  };

  void OnIncidentChanged(const Incident& incident, bool begun) override;
  void OnIncidentEnded(const Incident& incident) override;

  void Tick();
  void LookAtPd();
  std::optional<Ailment> DiagnosePd() const;
  Sighting Sight(StoreId store, auto& workers);
  Incidents::Moment Now() const;

  Parts parts_;
  Incidents incidents_{*this};
  absl::btree_map<StoreId, Seen> seen_;
  Instant save_at_ = kNever;
  bool retired_ = false;
  Timer timer_{parts_.loop, [this] { Tick(); }};
};

}  // namespace sidecar
