// The metrics. docs/admin.md lists them. Labels are store ids and literals only, so the port range
// bounds the number of series.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <map>
#include <optional>
#include <string>

#include "health/evidence.h"
#include "proxy/admin/journal.h"
#include "proxy/admin/traffic_board.h"
#include "proxy/link/views.h"
#include "routing/mode.h"
#include "routing/router.h"

namespace sidecar {

enum class LookupSource : uint8_t { kPd, kPdScan, kReplica };
enum class Reloaded : uint8_t { kConfig, kCertificates };

// What is read off other parts at each scrape.
struct Levels {
  size_t held_requests = 0;
  size_t client_connections = 0;
  size_t subscriptions = 0;
  bool pd_reachable = false;
  BudgetShares budgets;
};

// For the control loop only. Workers count through their StoreView.
class Metrics {
 public:
  explicit Metrics(size_t workers);

  TrafficBoard& traffic() { return traffic_; }

  void CountIntervention(const Journal::Entry& entry);
  void CountProbe(StoreId store, ProbeOutcome outcome);
  void CountLookup(LookupSource source);
  void CountGhost(std::string_view how);
  void CountStateChange(StoreId store, StoreState state);
  void SetStatus(StoreId store, const StoreStatus& status);
  // Drops every series of a store that has left the cluster.
  void Forget(StoreId store);
  void SetMode(Mode mode);
  void CountReload(Reloaded what, bool succeeded);
  // Until the next CountReload, as if the last had succeeded.
  void ClearRefusal(Reloaded what);
  // By the name of the certificate's setting.
  void SetExpiries(const std::map<std::string, std::chrono::sys_seconds>& expiries);

  std::string Render(const Levels& levels);

 private:
  using Counters = prometheus::Family<prometheus::Counter>;
  using Gauges = prometheus::Family<prometheus::Gauge>;

  Counters& NewCounters(const std::string& name, const std::string& help);
  Gauges& NewGauges(const std::string& name, const std::string& help);

  prometheus::Registry registry_;
  TrafficBoard traffic_;
  Counters& observed_ =
      NewCounters("observed_interventions_total",
                  "In observe mode, the interventions that enforce would have made.");
  Counters& reloads_ =
      NewCounters("reloads_total", "Attempts to take up new settings or certificates.");
  Gauges& last_reload_ =
      NewGauges("last_reload_successful", "0 while what is on disk has been refused.");
  Gauges& expiries_ = NewGauges("certificate_expiry_timestamp_seconds",
                                "When a certificate in use expires, in Unix time.");
  Gauges& build_ = NewGauges("build_info", "Always 1, with the version and the mode as labels.");
  Gauges& modes_ =
      NewGauges("mode", "1 for the mode that the sidecar is in, and 0 for the others.");
  Gauges& pins_ = NewGauges("store_pinned", "1 while an operator has pinned a store.");
  Gauges& budgets_ =
      NewGauges("budget_available_ratio", "The share of a budget's burst that is left.");
  Counters& interventions_ = NewCounters(
      "interventions_total", "Requests that were treated otherwise than on a direct connection.");
  Counters& probes_ = NewCounters(
      "probes_total", "The sidecar's own reads of a store's health, by how they ended.");
  Counters& lookups_ =
      NewCounters("leader_lookups_total",
                  "The sidecar's own questions about region leaders, by whom it asked.");
  Counters& state_changes_ =
      NewCounters("store_state_changes_total", "Changes of a store's state, by the state entered.");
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
