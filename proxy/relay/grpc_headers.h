// gRPC's use of HTTP/2 headers and trailers.
#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "health/time.h"
#include "proxy/transport/headers.h"

namespace sidecar {

inline constexpr std::string_view kHealthCheckPath = "/grpc.health.v1.Health/Check";

const Headers& ResponseHeaders();
// For a call that the sidecar makes on its own account.
Headers OwnRequestHeaders(std::string_view path);
// The client's metadata goes along, but not a timeout that has been running.
Headers HeadersOnBehalfOf(const Headers& client, std::string_view path);

// Adds `status`, whose message may hold any bytes.
Headers WithStatus(Headers headers, const absl::Status& status);

// Unknown if there is none.
absl::StatusCode StatusCodeOf(const Headers& trailers);

// How a server that shuts down ends its calls. Any other status is meant for the client.
inline bool IsLossOfServer(const Headers& trailers) {
  const absl::StatusCode code = StatusCodeOf(trailers);
  return code == absl::StatusCode::kUnavailable || code == absl::StatusCode::kCancelled;
}

// Any other status says that the request was wrong, or asked for what is not there.
inline bool IsFailure(absl::StatusCode code) {
  using enum absl::StatusCode;
  return code == kUnavailable || code == kDeadlineExceeded || code == kCancelled ||
         code == kInternal || code == kResourceExhausted;
}

bool IsGrpc(const Headers& request);
std::string_view PathOf(const Headers& request);

// kNever without a valid `grpc-timeout`.
Instant DeadlineOf(const Headers& request, Instant received_at);

// Whether Message::Payload can read what this side sends.
bool HasKnownEncoding(const Headers& headers);

}  // namespace sidecar
