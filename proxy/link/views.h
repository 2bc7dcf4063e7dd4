// What the control loop tells the workers. Each worker keeps its own copy, and reads it lock-free.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "health/treatment.h"
#include "proto/address.h"
#include "proto/ids.h"
#include "proxy/link/traffic.h"
#include "routing/pd/pd_locator.h"

namespace sidecar {

struct StoreView {
  StoreId id = 0;
  Address address;     // The real one.
  std::string listen;  // What clients are told.
  Address status;      // Its HTTP server. Port 0 if PD names none.
  std::string version;
  bool tombstone = false;
  Treatment treatment;
  std::shared_ptr<std::vector<Traffic>>
      traffic;  // One for each worker, and the control loop's last.
};

struct PdView {
  ClusterId cluster = 0;
  PdRoute route;
  bool inspected = true;  // These two are as in a Treatment.
  bool enforced = true;
  bool at_leader = false;
  bool etcd_reachable = false;
  uint64_t confirmations = 0;  // Times that the leader was found again after a client had trouble.
  bool asked = false;
  std::string problem = "no member has been asked yet";  // Empty while a member answers.

  bool operator==(const PdView&) const = default;
};

}  // namespace sidecar
