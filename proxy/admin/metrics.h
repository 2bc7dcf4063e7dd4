// The metrics. docs/operators/admin.md lists them. Labels are store ids and literals only, so the
// port range bounds the number of series.
#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <string>

#include "health/store_monitor.h"
#include "proxy/link/views.h"

namespace sidecar {

// The control loop's own. A scrape renders a copy, so the loop never waits for one.
struct Metrics {
  using Counts = std::map<std::string_view, uint64_t>;  // By a label's value.

  struct Store {
    std::shared_ptr<std::vector<Traffic>> traffic;  // Workers count here, through their StoreView.
    StoreStatus status;
    Counts probes;
    Counts link_pings = {{"direct", 0}, {"detour", 0}};
    Counts state_changes;
  };

  struct Reloads {
    void Count(bool succeeded) {
      ++results[succeeded ? "ok" : "refused"];
      last_succeeded = succeeded;
    }

    Counts results = {{"ok", 0}, {"refused", 0}};
    bool last_succeeded = true;
  };

  absl::btree_map<StoreId, Store> stores;
  Counts lookups = {{"pd", 0}, {"pd_scan", 0}, {"pd_evictions", 0}, {"replica", 0}};
  Counts ghosts = {{"expired", 0}, {"revoked", 0}, {"deleted", 0}};
  std::map<bool, uint64_t> capture_holds = {{false, 0}, {true, 0}};  // By whether it was enforced.
  Reloads config_reloads;
  Reloads certificate_reloads;
  std::map<std::string, std::chrono::sys_seconds> expiries;  // By the certificate's setting.

  // These are read off other parts at each scrape.
  Mode mode = Mode::kEnforce;
  size_t held_requests = 0;
  size_t client_connections = 0;
  size_t subscriptions = 0;
  bool pd_reachable = false;
  std::map<std::string_view, double> budgets_left;  // Of each burst, from 0 to 1.
};

// In Prometheus' text format.
std::string Render(Metrics metrics);

}  // namespace sidecar
