// systemd's protocols. Under any other service manager they do nothing.
#pragma once

#include <string_view>
#include <vector>

#include "health/time.h"
#include "proxy/transport/handles.h"

namespace sidecar {

void NotifyServiceManager(std::string_view message);
void NotifySuccessor(int pid);
void NotifyReloading();
// How soon it expects each WATCHDOG=1 from this process. Zero if it expects none.
Duration WatchdogTimeout();
// The listening sockets that it has passed to this process. Call it once.
std::vector<Fd> TakePassedSockets();

}  // namespace sidecar
