#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "proxy/relay/grpc_message.h"
#include "proxy/transport/headers.h"

namespace sidecar {

// A unary call's whole response, gathered so that it can be judged before the client sees any.
struct UnaryReply {
  // An error for bad framing, and for a second message.
  absl::Status AddData(std::string_view data);

  bool succeeded() const;
  // The message, if the call succeeded with one that can be read.
  std::optional<std::string_view> Payload(Block& scratch) const;

  Headers headers;  // Empty if the response was only trailers.
  std::optional<Message> message;
  Headers trailers;
  MessageReader reader;
};

}  // namespace sidecar
