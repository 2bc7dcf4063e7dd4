#include "proxy/kv/follower_read.h"

#include <functional>

#include "proxy/relay/grpc_headers.h"

namespace sidecar {

FollowerRead::FollowerRead(StoreService& leader, StoreService& follower, const Order& order,
                           OnReply on_reply)
    : leader_(leader),
      follower_(follower),
      at_follower_(order.at_follower),
      command_(order.command),
      on_reply_(std::move(on_reply)) {
  const std::string request = AsFollowerRead(order.request, peer());
  Upstream& upstream = follower.side_upstream();
  if (seat_.Take(follower, upstream, order.client_headers, command_, request, *this)) return;
  call_.emplace(upstream,
                HeadersOnBehalfOf(order.client_headers,
                                  std::string(kKvServicePrefix).append(command_.method)),
                request, [this](const absl::StatusOr<std::string_view>& response) {
                  OnResponse(response.ok() ? std::optional(*response) : std::nullopt);
                });
}

void FollowerRead::OnResponse(std::optional<std::string_view> response) {
  const ReplyKind reply =
      response ? ClassifyReply(command_, *response).kind : ReplyKind::kOtherRejection;
  if (response && reply == ReplyKind::kServed) response_ = Bytes{*response}.Owned();
  if (reply == ReplyKind::kWrongStore) follower_.side_upstream().Redial();
  std::exchange(on_reply_, nullptr)(reply);
}

FollowerRead::~FollowerRead() {
  if (check_) check_->Cancel(withheld_as_);
}

void FollowerRead::Prove(OnDone on_proof) {
  check_ = ApplyCheck::For(leader_, follower_, at_follower_);
  withheld_as_ = check_->Await(
      [&traffic = leader_.traffic(), on_proof = std::move(on_proof)](bool safe) mutable {
        (safe ? traffic.follower_answers_used : traffic.follower_answers_dropped).Add();
        on_proof(safe);
      });
}

}  // namespace sidecar
