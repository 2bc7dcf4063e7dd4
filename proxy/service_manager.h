// systemd's protocols: notifications, the watchdog, and its store of file descriptors. Under any
// other supervisor they do nothing.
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

// The socket then outlives a crash, and clients wait in its backlog. One refused connection would
// put them into backoffs of a second and more, however quick the restart.
void KeepAcrossRestarts(int listening);
// Those that an earlier process had it keep. Call it once.
std::vector<Fd> TakeKeptSockets();

}  // namespace sidecar
