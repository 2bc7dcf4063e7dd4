// Who is at the other end of a TCP connection within this host.
#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

namespace sidecar {

// The owner of the peer's socket, which must still be open.
absl::StatusOr<uid_t> PeerUserOf(int socket);

// The sidecar's own user, root, and whom the user database puts in the sidecar's group.
bool IsOperator(uid_t user);

}  // namespace sidecar
