// The only two KV responses that the sidecar makes up. Both tell the client that nothing happened.
#pragma once

#include <string>

#include "proto/commands.h"
#include "proto/ids.h"

namespace sidecar {

// `command` must have a region error field.
std::string NotLeaderReply(const Command& command, RegionId region, const Peer& leader);
std::string RegionNotFoundReply(const Command& command, RegionId region);

}  // namespace sidecar
