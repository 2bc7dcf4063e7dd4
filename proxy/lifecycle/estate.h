// What outlives a server. The supervisor keeps it, and gives it to the next.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "proxy/json.h"
#include "proxy/transport/handles.h"

namespace sidecar {

// Names the server's end of its channel to the supervisor, and so makes a process a server.
inline constexpr const char* kChannelVariable = "TIKV_SIDECAR_CHANNEL";

// NOLINTNEXTLINE(bugprone-exception-escape): Json's destructor allocates.
struct Estate {
  // The descriptors as they are sent.
  std::vector<int> Descriptors() const {
    std::vector<int> all = {lock.get(), program.get(), settings.get()};
    for (const Fd& listener : listeners) all.push_back(listener.get());
    return all;
  }

  // False, with nothing changed, if there are too few.
  bool TakeDescriptors(std::vector<Fd> all) {
    if (all.size() < 3) return false;
    lock = std::move(all[0]);
    program = std::move(all[1]);
    settings = std::move(all[2]);
    all.erase(all.begin(), all.begin() + 3);
    listeners = std::move(all);
    return true;
  }

  Fd lock;  // The state directory.
  // The files on disk may have changed since, and a crash is no time to try them.
  Fd program;
  Fd settings;  // Those in force, as a config file.
  std::vector<Fd> listeners;
  Json memo;  // What an operator has told the server, which the supervisor does not read.
};

}  // namespace sidecar
