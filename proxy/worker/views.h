// What the control loop tells the workers. Each worker keeps its own copy, and reads it lock-free.
#pragma once

#include <string>

#include "health/store_state.h"
#include "health/time.h"
#include "proto/address.h"
#include "proto/ids.h"
#include "routing/pd_locator.h"

namespace prometheus {
class Counter;
}

namespace sidecar {

struct RequestCounters {
  prometheus::Counter* reads = nullptr;
  prometheus::Counter* writes = nullptr;
  prometheus::Counter* store_commands = nullptr;
};

struct StoreView {
  StoreId id = 0;
  Address address;     // The real one.
  std::string listen;  // What clients are told.
  bool tombstone = false;
  StoreState state = StoreState::kHealthy;
  Instant since;
  // While it is down: until when it is better for the client to wait here than to go round.
  Instant worth_waiting_until = kLongAgo;
  RequestCounters counters;
};

struct PdView {
  ClusterId cluster = 0;
  PdRoute route;
  std::string problem = "no member has been asked yet";  // Empty while a member answers.

  bool operator==(const PdView&) const = default;
};

}  // namespace sidecar
