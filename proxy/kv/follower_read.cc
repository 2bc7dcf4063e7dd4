#include "proxy/kv/follower_read.h"

#include <functional>

namespace sidecar {
namespace {

// The client's metadata goes along, but not a timeout that has been running.
Headers HeadersOf(const FollowerRead::Order& order) {
  Headers headers{{":path", std::string(kKvServicePrefix).append(order.command.method)}};
  for (const Header& header : order.client_headers) {
    if (header.name != ":path" && header.name != "grpc-timeout") headers.Add(header);
  }
  return headers;
}

}  // namespace

FollowerRead::FollowerRead(StoreService& leader, StoreService& follower, const Order& order,
                           OnDone on_done)
    : leader_(leader),
      follower_(follower),
      command_(order.command),
      at_follower_(order.at_follower),
      on_done_(std::move(on_done)),
      call_(follower.side_upstream(), HeadersOf(order),
            AsFollowerRead(order.request, at_follower_.peer),
            std::bind_front(&FollowerRead::OnResponse, this)) {
  leader_.follower_gate().OnAsked(leader_.loop().Now());
}

FollowerRead::~FollowerRead() {
  if (check_) check_->Cancel(withheld_as_);
}

void FollowerRead::OnResponse(const absl::StatusOr<std::string_view>& response) {
  const ReplyKind reply =
      response.ok() ? ClassifyReply(command_, *response).kind : ReplyKind::kOtherRejection;
  if (reply == ReplyKind::kServed) {
    response_ = Bytes{*response}.Owned();
    check_ = ApplyCheck::For(leader_, follower_, at_follower_);
    withheld_as_ = check_->Await(std::bind_front(&FollowerRead::OnChecked, this));
    return;
  }
  if (reply == ReplyKind::kWrongStore) follower_.side_upstream().Redial();
  leader_.follower_gate().OnAnswered();
  std::exchange(on_done_, nullptr)(std::nullopt);
}

// While no answer can be used, the gate closes as if none came.
void FollowerRead::OnChecked(bool safe) {
  (safe ? leader_.traffic().follower_answers_used : leader_.traffic().follower_answers_dropped)
      .Add();
  if (safe) leader_.follower_gate().OnAnswered();
  const Bytes response = std::move(response_);
  std::exchange(on_done_, nullptr)(safe ? std::optional(response.view) : std::nullopt);
}

}  // namespace sidecar
