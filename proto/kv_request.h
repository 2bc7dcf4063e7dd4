// What the sidecar reads from a KV request, and the one change that it may make to it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/commands.h"
#include "proto/ids.h"
#include "proto/read_class.h"

namespace sidecar {

struct RequestFacts {
  Route route;
  uint64_t time_limit_ms = 0;  // The client's limit for this attempt; 0 if it gave none.
  ReadClass read_class;
  // For one region's leader, and answerable with a region error. Nothing else is ever steered.
  bool for_leader = false;
  // A read that gives the same result on any replica that has caught up with the leader. Unless it
  // is also for the leader, it is the client's own replica read.
  bool follower_may_serve = false;
  bool at_latest = false;  // At the maximum timestamp, as an autocommit point get is.
  // A transactional read with less than client-go's usual limit, as from tikv_client_read_timeout.
  bool short_timeout = false;
};

// A request that is malformed or ambiguous has no facts, and so is only ever passed on.
RequestFacts InspectRequest(const Command& command, std::string_view request);

// `request`, readdressed to `follower` as a replica read. All other fields keep their bytes.
std::string AsFollowerRead(std::string_view request, const Peer& follower);

}  // namespace sidecar
