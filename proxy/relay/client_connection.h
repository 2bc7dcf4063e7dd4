#pragma once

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

}  // namespace sidecar
