// The Unix socket in the state directory over which one sidecar passes its listeners to the next.
// Each message is one JSON object, and may carry descriptors. docs/operators/operations.md gives
// the order.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <vector>

#include "health/time.h"
#include "proxy/json.h"
#include "proxy/transport/handles.h"

namespace sidecar {

// How long each side waits for the other.
inline constexpr Duration kHandoverPatience = 10s;

// Replaces the socket of an earlier run, so the caller must hold the directory's lock.
absl::StatusOr<Fd> ListenForSuccessor(int state_directory);
bool HasHandoverSocket(int state_directory);
void RemoveHandoverSocket(int state_directory);
// The connection blocks, for kHandoverPatience at most.
absl::StatusOr<Fd> ConnectToPredecessor(int state_directory);

void LimitWaits(const Fd& connection, Duration patience);
// Nothing unless the peer runs as this user, or as root.
std::optional<pid_t> TrustedPeerOf(const Fd& connection);

// It never waits.
absl::Status SendMessage(const Fd& connection, const Json& message,
                         std::span<const int> descriptors = {});
// Adds what came with it to `descriptors`. The error is OutOfRange if the peer has gone.
absl::StatusOr<Json> ReceiveMessage(const Fd& connection, std::vector<Fd>& descriptors);

}  // namespace sidecar
