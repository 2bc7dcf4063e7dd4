#include "proxy/relay/unary_reply.h"

#include "proxy/relay/grpc_headers.h"

namespace sidecar {

absl::Status UnaryReply::AddData(std::string_view data) {
  for (Message next; reader.Next(data, next);) {
    if (message) return SecondMessageError();
    message = Message{next.frame.Owned()};
  }
  return reader.status();
}

bool UnaryReply::succeeded() const {
  return message && !reader.mid_message() && StatusCodeOf(trailers) == absl::StatusCode::kOk;
}

std::optional<std::string_view> UnaryReply::Payload(Block& scratch) const {
  if (!succeeded()) return std::nullopt;
  const absl::StatusOr<std::string_view> payload = message->Payload(scratch);
  return payload.ok() ? std::optional(*payload) : std::nullopt;
}

}  // namespace sidecar
