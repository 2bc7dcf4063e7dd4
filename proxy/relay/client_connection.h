#pragma once

#include <map>
#include <string>

#include "proto/ids.h"

namespace sidecar {

// One that its client still relies on.
struct ClientConnection {
  StoreId store = 0;  // 0 for PD.
  std::string peer;
  std::string user_agent;
  std::string last_path;
};

// Connections, by host and user agent.
using ClientCounts = std::map<std::pair<std::string, std::string>, size_t>;

}  // namespace sidecar
