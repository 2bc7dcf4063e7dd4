// The metrics. docs/operators/admin.md lists them. Labels are store ids, their addresses and
// literals, so the port range bounds the number of series.
#pragma once

#include <absl/container/btree_map.h>
#include <absl/status/status.h>

#include <map>
#include <string>

#include "health/store_monitor.h"
#include "proxy/link/views.h"

namespace sidecar {

inline constexpr Duration kLeaderCountPeriod = 2s;

// Of a store, or of PD.
struct SubjectMetrics {
  std::optional<Ailment> ailment;  // While an incident is open.
  uint64_t incidents = 0;
};

// The control loop's own. A scrape renders a copy, so the loop never waits for one.
struct Metrics {
  using Counts = std::map<std::string_view, uint64_t>;  // By a label's value.

  struct Pd : SubjectMetrics {
    std::shared_ptr<std::vector<PdTraffic>> traffic;
  };

  struct Store : SubjectMetrics {
    std::string address;
    std::shared_ptr<std::vector<Traffic>> traffic;  // Workers count here, through their StoreView.
    StoreStatus status;
    std::pair<uint64_t, Instant> leaders{0, kLongAgo};  // PD's count, and when it gave that.
    Counts probes = {
        {"ok", 0}, {"rejected", 0}, {"unanswered", 0}, {"unreachable", 0}, {"inconclusive", 0}};
    Counts link_pings = {{"direct", 0}, {"detour", 0}};
    Counts state_changes;
  };

  struct Reloads {
    void Count(const absl::Status& status) {
      ++results[status.ok() ? "ok" : "refused"];
      last = status;
    }
    uint64_t ended() const { return results.at("ok") + results.at("refused"); }

    Counts results = {{"ok", 0}, {"refused", 0}};
    absl::Status last;
  };

  absl::btree_map<StoreId, Store> stores;
  Pd pd;
  Counts lookups = {
      {"pd", 0}, {"pd_scan", 0}, {"pd_evictions", 0}, {"pd_leader_counts", 0}, {"replica", 0}};
  Counts ghosts = {{"expired", 0}, {"revoked", 0}, {"deleted", 0}};
  std::map<bool, uint64_t> capture_holds = {{false, 0}, {true, 0}};  // By whether it was enforced.
  Reloads config_reloads;
  Reloads certificate_reloads;
  std::map<std::string, std::chrono::sys_seconds> expiries;  // By the certificate's setting.
  Mode mode = Mode::kEnforce;

  // These are read off other parts at each scrape.
  size_t held_requests = 0;
  size_t client_connections = 0;
  size_t subscriptions = 0;
  bool pd_reachable = false;
  std::map<std::string_view, double> budgets_left;  // Of each burst, from 0 to 1.
};

// In Prometheus' text format.
std::string Render(Metrics metrics);

}  // namespace sidecar
