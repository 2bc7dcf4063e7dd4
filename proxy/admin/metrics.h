// Every metric. docs/admin.md lists them. Labels are store ids and literals only, so the port range
// bounds the number of series.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <optional>
#include <string>

#include "health/evidence.h"
#include "proxy/worker/views.h"
#include "routing/mode.h"
#include "routing/question.h"

namespace sidecar {

enum class LookupSource : uint8_t { kPd, kPdScan, kReplica };

// What is read off other parts at each scrape.
struct Levels {
  size_t held_requests = 0;
  size_t client_connections = 0;
  size_t subscriptions = 0;
  bool pd_reachable = false;
};

// For the control loop only. Workers count through RequestCounters.
class Metrics {
 public:
  explicit Metrics(Mode mode);

  // They last as long as this.
  RequestCounters RequestCountersOf(StoreId store);

  void CountIntervention(StoreId store, Action action);
  void CountProbe(StoreId store, ProbeOutcome outcome);
  void CountLookup(LookupSource source);
  void CountGhost(std::string_view how);
  void CountStateChange(StoreId store, StoreState state);
  // Nothing for a store that has left the cluster.
  void SetState(StoreId store, std::optional<StoreState> state);

  std::string Render(const Levels& levels);

 private:
  using Counters = prometheus::Family<prometheus::Counter>;
  using Gauges = prometheus::Family<prometheus::Gauge>;

  Counters& NewCounters(const std::string& name, const std::string& help);
  Gauges& NewGauges(const std::string& name, const std::string& help);

  prometheus::Registry registry_;
  Counters& requests_ =
      NewCounters("requests_total", "KV requests from clients, one for each entry of a batch.");
  Counters& interventions_ = NewCounters(
      "interventions_total", "Requests that were treated otherwise than on a direct connection.");
  Counters& probes_ = NewCounters(
      "probes_total", "The sidecar's own reads of a store's health, by how they ended.");
  Counters& lookups_ =
      NewCounters("leader_lookups_total",
                  "The sidecar's own questions about region leaders, by whom it asked.");
  Counters& state_changes_ =
      NewCounters("store_state_changes_total", "Changes of a store's state, by the state entered.");
  Counters& moves_ = NewCounters("cdc_subscriptions_moved_total",
                                 "Change feed subscriptions that were moved off a dead store.");
  Counters& ghosts_ =
      NewCounters("ghost_captures_removed_total",
                  "Dead TiCDC captures that were gone before a successor registered.");
  Gauges& subscriptions_ =
      NewGauges("cdc_subscriptions", "Change feed subscriptions that are open.");
  Gauges& states_ =
      NewGauges("store_state", "1 for the state that a store is in, and 0 for the others.");
  Gauges& held_ = NewGauges("held_requests", "Requests that wait for a leader to be found.");
  Gauges& connections_ = NewGauges("client_connections", "Open connections from clients.");
  Gauges& pd_reachable_ = NewGauges("pd_reachable", "1 while a PD member answers.");
};

}  // namespace sidecar
