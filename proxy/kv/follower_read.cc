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
                           OnReply on_reply)
    : leader_(leader),
      follower_(follower),
      at_follower_(order.at_follower),
      call_(follower.side_upstream(), HeadersOf(order), AsFollowerRead(order.request, peer()),
            [this, &command = order.command, on_reply = std::move(on_reply)](
                const absl::StatusOr<std::string_view>& response) mutable {
              const ReplyKind reply = response.ok() ? ClassifyReply(command, *response).kind
                                                    : ReplyKind::kOtherRejection;
              if (reply == ReplyKind::kServed) response_ = Bytes{*response}.Owned();
              if (reply == ReplyKind::kWrongStore) follower_.side_upstream().Redial();
              on_reply(reply);
            }) {}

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
